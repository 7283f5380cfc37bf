// Group effects with an unknown spread: one posterior, in coordinates that break NUTS or suit it.
data {
  int<lower=1> N; // groups
  vector[N] y; // their estimates
  real<lower=0> se; // the estimates' standard error
  int<lower=0, upper=1> centred; // 1 samples the effects; 0 samples them over tau
}
parameters {
  real<lower=0> tau;
  vector<multiplier=(centred ? 1 : tau)>[N] effect;
}
model {
  tau ~ normal(0, 2);
  effect ~ normal(0, tau);
  y ~ normal(effect, se);
}
