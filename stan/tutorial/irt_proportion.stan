// The summed-out 3PNO again, sampling each item's proportion correct in place of its threshold.
functions {
  #include grid.stanfunctions
}
data {
  int<lower=1> I; // items
  int<lower=1> J; // persons
  matrix<lower=0, upper=1>[J, I] y; // responses
  int<lower=2> Q; // nodes
  row_vector[Q] nodes; // equally spaced abilities
}
parameters {
  vector<lower=0>[I] a;
  vector<lower=0, upper=1>[I] p; // c + (1 - c) * Phi(-t): the data pin it down
  vector<lower=0, upper=p>[I] c;
}
transformed parameters {
  vector[I] t = -inv_Phi((p - c) ./ (1 - c));
  vector[I] b = t .* sqrt(1 + square(a));
  jacobian += sum(0.5 * log1p(square(a)) - log1m(c) + 0.5 * square(t)); // log |db / dp|
}
model {
  a ~ normal(1, sqrt(3));
  b ~ normal(0, 2);
  c ~ beta(4, 12);
  target += grid_log_likelihood(y, nodes, a, b, c, 1);
}
