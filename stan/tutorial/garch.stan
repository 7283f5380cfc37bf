// GARCH(1, 1): today's variance depends on yesterday's shock and yesterday's variance.
data {
  int<lower=1> N; // time points
  vector[N] y; // the series
}
parameters {
  real mu;
  real<lower=0> omega;
  real<lower=0, upper=1> alpha; // weight of the last squared shock
  real<lower=0, upper=1 - alpha> beta; // alpha + beta < 1 keeps the variance finite
}
transformed parameters {
  real stationary_variance = omega / (1 - alpha - beta);
}
model {
  vector[N] v;
  v[1] = stationary_variance;
  for (t in 2 : N) {
    v[t] = omega + alpha * square(y[t - 1] - mu) + beta * v[t - 1]; // y[t - 1], never y[t]
  }
  mu ~ normal(0, 10);
  omega ~ normal(0, 2.5);
  y ~ normal(mu, sqrt(v)); // the recursion is in variances, and normal takes an sd
}
