// One probability of success. The exact posterior is Beta(1 + successes, 1 + failures).
data {
  int<lower=0> N; // trials
  array[N] int<lower=0, upper=1> y; // 1 for a success
}
parameters {
  real<lower=0, upper=1> p;
}
model {
  p ~ beta(1, 1);
  y ~ bernoulli(p);
}
