// The mean of a normal whose sd is known. Its posterior is normal too, so the draws can be checked.
data {
  int<lower=0> N; // observations
  vector[N] y; // their values
}
parameters {
  real mu;
}
model {
  mu ~ normal(0, 10); // the second argument is the sd, never the variance
  y ~ normal(mu, 1); // one statement covers the whole vector
}
