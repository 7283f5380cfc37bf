// Exponential times censored at one point, with the unseen times as parameters.
data {
  int<lower=0> N; // events seen
  int<lower=0> N_censored; // subjects still waiting at the end
  real<lower=0> end; // when the study ended
  vector<lower=0, upper=end>[N] t; // times of the events seen
}
parameters {
  real<lower=0> rate;
  vector<lower=end>[N_censored] t_censored; // all that we know is in the bound
}
model {
  rate ~ normal(0, 5);
  t ~ exponential(rate);
  t_censored ~ exponential(rate);
}
