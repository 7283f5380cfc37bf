// The same censored model with the unseen times integrated out: one parameter, the same posterior.
data {
  int<lower=0> N; // events seen
  int<lower=0> N_censored; // subjects still waiting at the end
  real<lower=0> end; // when the study ended
  vector<lower=0, upper=end>[N] t; // times of the events seen
}
parameters {
  real<lower=0> rate;
}
model {
  rate ~ normal(0, 5);
  t ~ exponential(rate);
  target += N_censored * exponential_lccdf(end | rate); // log P(time > end), for each
}
