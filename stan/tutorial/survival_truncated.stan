// Exponential times truncated at known points: subjects outside them are never seen at all.
data {
  int<lower=0> N; // subjects seen
  real<lower=0> L; // shortest time that could be seen
  real<lower=L> U; // longest
  vector<lower=L, upper=U>[N] t; // times to the event
}
parameters {
  real<lower=0> rate;
}
model {
  rate ~ normal(0, 5);
  t ~ exponential(rate) T[L, U]; // divides by P(L < t < U), for the whole vector at once
}
