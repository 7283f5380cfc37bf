// The same logistic regression on the logit scale, where no probability can round to 0 or 1.
data {
  int<lower=0> N; // observations
  vector[N] x; // predictor
  array[N] int<lower=0, upper=1> y; // outcome
}
parameters {
  real intercept;
  real slope;
}
model {
  [intercept, slope] ~ normal(0, 5);
  y ~ bernoulli_logit(intercept + slope * x);
}
