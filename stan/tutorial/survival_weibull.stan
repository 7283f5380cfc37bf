// Censored Weibull times: the hazard rises with time if the shape is above one.
data {
  int<lower=0> N; // events seen
  vector<lower=0>[N] t; // their times
  int<lower=0> N_censored; // subjects who left first
  vector<lower=0>[N_censored] t_left; // when they left
}
parameters {
  real<lower=0> shape;
  real<lower=0> scale;
}
model {
  shape ~ lognormal(0, 1);
  scale ~ lognormal(0, 2);
  t ~ weibull(shape, scale);
  target += weibull_lccdf(t_left | shape, scale);
}
