// The 3PNO with abilities as parameters: P(correct) = c + (1 - c) * Phi(a * theta - b).
// The Gibbs samplers' Z (guessed or not) and X (latent normal) are summed out.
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
  vector[J] theta; // ability
}
transformed parameters {
  real log_likelihood;
  {
    vector[R] right = a[right_item] .* theta[right_person] - b[right_item];
    vector[W] wrong = a[wrong_item] .* theta[wrong_person] - b[wrong_item];
    vector[I] span = 1 - c;
    // A wrong answer has no floor under its probability, so it stays on the log scale.
    log_likelihood = sum(log(c[right_item] + span[right_item] .* ogive(right, logistic)))
                     + sum(log1m(c)[wrong_item]) + sum_log_ogive(-wrong, logistic);
  }
}
model {
  theta ~ std_normal(); // this fixes the scale
  a ~ normal(a_mean, a_sd);
  b ~ normal(b_mean, b_sd);
  c ~ beta(guess_weight, ogive_weight);
  target += log_likelihood;
}
