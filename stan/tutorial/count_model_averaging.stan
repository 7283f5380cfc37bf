// Poisson or negative binomial? The discrete choice of model is summed out, then recovered.
data {
  int<lower=0> N; // observations
  array[N] int<lower=0> y; // counts
  real<lower=0> phi; // the negative binomial's variance is mu + mu^2 / phi
}
parameters {
  real<lower=0> mu;
}
transformed parameters {
  // log P(model) + log P(y | model, mu). The two differ in their constants, so use _lpmf, not ~.
  vector[2] log_weight;
  log_weight[1] = log(0.5) + poisson_lpmf(y | mu);
  log_weight[2] = log(0.5) + neg_binomial_2_lpmf(y | mu, phi);
}
model {
  mu ~ normal(0, 10);
  target += log_sum_exp(log_weight);
}
generated quantities {
  real p_poisson = softmax(log_weight)[1]; // its mean is P(Poisson | y)
  int chosen = categorical_logit_rng(log_weight); // the same answer, with more noise
}
