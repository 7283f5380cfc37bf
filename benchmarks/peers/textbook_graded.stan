// The graded response model with no tuning of any kind, under the same priors as ours.
data {
  int<lower=1> I; // items
  int<lower=1> J; // persons
  int<lower=3> K; // categories
  array[I, J] int<lower=1, upper=K> y; // responses, a row an item
}
parameters {
  vector<lower=0>[I] a;
  array[I] ordered[K - 1] b;
  vector[J] theta;
}
model {
  theta ~ std_normal();
  a ~ normal(1.702, 1.702 * sqrt(3));
  for (i in 1 : I) {
    target += normal_lpdf(mean(b[i]) | 0, 3.404) + normal_lpdf(b[i] | mean(b[i]), 3.404);
    y[i] ~ ordered_logistic(a[i] * theta, b[i]);
  }
}
