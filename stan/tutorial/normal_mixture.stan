// A finite mixture of normals with one sd. Each observation's component is summed out.
data {
  int<lower=1> K; // components
  int<lower=0> N; // observations
  vector[N] y; // their values
}
parameters {
  simplex[K] weight;
  ordered[K] mu; // without an order, the labels switch and the posterior has K! equal modes
  real<lower=0> sigma;
}
model {
  vector[K] log_weight = log(weight);
  weight ~ dirichlet(rep_vector(2, K));
  mu ~ normal(0, 5);
  sigma ~ normal(0, 2.5);
  for (n in 1 : N) {
    vector[K] terms = log_weight;
    for (k in 1 : K) {
      terms[k] += normal_lpdf(y[n] | mu[k], sigma);
    }
    target += log_sum_exp(terms);
  }
}
