// Linear regression on any number of predictors, as a design matrix.
data {
  int<lower=0> N; // observations
  int<lower=1> K; // predictors
  matrix[N, K] X; // a column of ones gives an intercept
  vector[N] y; // outcome
}
parameters {
  vector[K] beta;
  real<lower=0> sigma;
}
model {
  beta ~ normal(0, 10);
  sigma ~ normal(0, 5);
  y ~ normal(X * beta, sigma);
}
