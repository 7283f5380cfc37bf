// The 2PNO with abilities as parameters: P(correct) = Phi(a * theta - b).
functions {
  #include link.stanfunctions
}
data {
  #include prior_data.stanpart
  #include response_data.stanpart
}
parameters {
  vector<lower=0>[I] a; // slope
  vector[I] b; // threshold; the difficulty is b / a
  vector[J] theta; // ability
}
transformed parameters {
  real log_likelihood;
  {
    vector[R] right = a[right_item] .* theta[right_person] - b[right_item];
    vector[W] wrong = a[wrong_item] .* theta[wrong_person] - b[wrong_item];
    log_likelihood = sum_log_ogive(right, logistic) + sum_log_ogive(-wrong, logistic);
  }
}
model {
  theta ~ std_normal(); // this fixes the scale
  a ~ normal(a_mean, a_sd);
  b ~ normal(b_mean, b_sd);
  target += log_likelihood;
}
