// The peer that speed ratios are measured against: the 3PNO with no tuning of any kind.
data {
  int<lower=1> I; // items
  int<lower=1> J; // persons
  array[I, J] int<lower=0, upper=1> y; // responses, a row an item
}
parameters {
  vector<lower=0>[I] a;
  vector[I] b;
  vector<lower=0, upper=1>[I] c;
  vector[J] theta;
}
model {
  theta ~ std_normal();
  a ~ normal(1, sqrt(3));
  b ~ normal(0, 2);
  c ~ beta(4, 12);
  for (i in 1 : I) {
    y[i] ~ bernoulli(c[i] + (1 - c[i]) * Phi(a[i] * theta - b[i]));
  }
}
