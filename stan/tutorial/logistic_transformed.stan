// Logistic regression, with each probability as a transformed parameter.
data {
  int<lower=0> N; // observations
  vector[N] x; // predictor
  array[N] int<lower=0, upper=1> y; // outcome
}
parameters {
  real intercept;
  real slope;
}
transformed parameters {
  // Saved with every draw. Here the bounds are a check, not a transformation.
  vector<lower=0, upper=1>[N] p = inv_logit(intercept + slope * x);
}
model {
  [intercept, slope] ~ normal(0, 5);
  y ~ bernoulli(p);
}
