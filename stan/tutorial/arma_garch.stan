// ARMA(1, 1) for the mean, with GARCH(1, 1) for the variance of its errors.
data {
  int<lower=1> N; // time points
  vector[N] y; // the series
}
parameters {
  real mu;
  real<lower=-1, upper=1> phi;
  real<lower=-1, upper=1> theta;
  real<lower=0> omega;
  real<lower=0, upper=1> alpha;
  real<lower=0, upper=1 - alpha> beta;
}
model {
  vector[N] expected;
  vector[N] v;
  expected[1] = mu; // both recursions start at their stationary values
  v[1] = omega / (1 - alpha - beta);
  for (t in 2 : N) {
    real shock = y[t - 1] - expected[t - 1];
    expected[t] = mu + phi * (y[t - 1] - mu) + theta * shock;
    v[t] = omega + alpha * square(shock) + beta * v[t - 1];
  }
  mu ~ normal(0, 10);
  omega ~ normal(0, 2.5);
  y ~ normal(expected, sqrt(v));
}
