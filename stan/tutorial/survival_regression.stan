// Censored exponential times with covariates. exp(beta) are hazard ratios.
data {
  int<lower=1> K; // covariates, with a column of ones
  int<lower=0> N; // events seen
  vector<lower=0>[N] t; // their times
  matrix[N, K] X; // their covariates
  int<lower=0> N_censored; // subjects who left first
  vector<lower=0>[N_censored] t_left; // when they left
  matrix[N_censored, K] X_censored; // their covariates
}
parameters {
  vector[K] beta;
}
model {
  beta ~ normal(0, 2.5);
  t ~ exponential(exp(X * beta));
  target += exponential_lccdf(t_left | exp(X_censored * beta));
}
