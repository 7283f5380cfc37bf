// A lognormal written by hand, right and wrong: a change of variables needs its Jacobian.
data {
  int<lower=0, upper=1> adjust; // 1 adds the Jacobian; 0 forgets it
}
parameters {
  real<lower=0> x;
}
model {
  target += std_normal_lpdf(log(x)); // the density of log(x), which is not that of x
  if (adjust) {
    target += -log(x); // log |d log(x) / dx|
  }
}
generated quantities {
  real log_x = log(x); // standard normal if all is well
}
