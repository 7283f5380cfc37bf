// Exponential survival times, all observed.
data {
  int<lower=0> N; // subjects
  vector<lower=0>[N] t; // times to the event
}
parameters {
  real<lower=0> rate;
}
model {
  rate ~ normal(0, 5);
  t ~ exponential(rate);
}
