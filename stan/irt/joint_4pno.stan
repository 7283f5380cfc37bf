// The 4PNO with abilities as parameters: P(correct) = c + (1 - c - d) * Phi(a * theta - b).
// The Gibbs samplers' Z (guess, ogive or slip) and X (latent normal) are summed out.
functions {
  #include link.stanfunctions
}
data {
  #include prior_data.stanpart
  #include asymptote_data.stanpart
  #include response_data.stanpart
}
parameters {
  vector<lower=0>[I] a; // slope
  vector[I] b; // threshold; the difficulty is b / a
  vector<lower=0, upper=max_guess>[I] c; // guessing
  vector<lower=0, upper=fmin(max_slip, 1 - c)>[I] d; // slipping
  vector[J] theta; // ability
}
transformed parameters {
  real log_likelihood;
  {
    vector[R] right = a[right_item] .* theta[right_person] - b[right_item];
    vector[W] wrong = a[wrong_item] .* theta[wrong_person] - b[wrong_item];
    vector[I] span = 1 - c - d;
    // The asymptotes keep both probabilities above zero.
    log_likelihood = sum(log(c[right_item] + span[right_item] .* ogive(right, logistic)))
                     + sum(log(d[wrong_item] + span[wrong_item] .* ogive(-wrong, logistic)));
  }
}
model {
  theta ~ std_normal(); // this fixes the scale
  a ~ normal(a_mean, a_sd);
  b ~ normal(b_mean, b_sd);
  for (i in 1 : I) {
    [c[i], 1 - c[i] - d[i], d[i]]' ~ dirichlet([guess_weight[i], ogive_weight[i], slip_weight[i]]);
  }
  target += log_likelihood;
}
