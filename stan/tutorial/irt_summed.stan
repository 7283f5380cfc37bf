// The 3PNO with ability summed out on a grid: by a loop over persons, or by one GLM call.
functions {
  #include grid.stanfunctions
}
data {
  int<lower=1> I; // items
  int<lower=1> J; // persons
  matrix<lower=0, upper=1>[J, I] y; // responses
  int<lower=2> Q; // nodes
  row_vector[Q] nodes; // equally spaced abilities
  int<lower=0, upper=1> use_glm; // both give the same density
}
parameters {
  vector<lower=0>[I] a;
  vector[I] b;
  vector<lower=0, upper=1>[I] c;
}
model {
  a ~ normal(1, sqrt(3));
  b ~ normal(0, 2);
  c ~ beta(4, 12);
  target += grid_log_likelihood(y, nodes, a, b, c, use_glm);
}
