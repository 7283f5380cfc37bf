// Linear regression on two named predictors.
data {
  int<lower=0> N; // observations
  vector[N] x1; // first predictor
  vector[N] x2; // second predictor
  vector[N] y; // outcome
}
parameters {
  real intercept;
  real slope1;
  real slope2;
  real<lower=0> sigma;
}
model {
  [intercept, slope1, slope2] ~ normal(0, 10);
  sigma ~ normal(0, 5);
  y ~ normal(intercept + slope1 * x1 + slope2 * x2, sigma);
}
