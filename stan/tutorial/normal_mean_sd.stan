// The mean and the sd of a normal.
data {
  int<lower=0> N; // observations
  vector[N] y; // their values
}
parameters {
  real mu;
  real<lower=0> sigma; // Stan samples log(sigma), and adds the Jacobian itself
}
model {
  mu ~ normal(0, 10);
  sigma ~ normal(0, 5); // with the constraint, a half-normal
  y ~ normal(mu, sigma);
}
