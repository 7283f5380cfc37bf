// Every model that `nuts` fits, with ability summed out on a grid.
// P(correct) = c + (1 - c - d) * Phi(a * theta - b); the data say which parameters are free.
// An item with more categories has thresholds `cuts`, and then b is their mean.
// On a large sample, `fit` puts a stand-in in the likelihood's place, and corrects for it.
// `irtstan stan marginal --data FILE --out data.json` writes the data.
// docs/derivations.md derives the coordinates, their Jacobian and the whitening.
functions {
  #include link.stanfunctions
  #include coordinates.stanfunctions
  #include learned_prior.stanfunctions
  #include population.stanfunctions
}
data {
  #include prior_data.stanpart
  #include asymptote_data.stanpart
  int<lower=0, upper=I> N_free; // items with b to estimate; any others are anchors
  array[N_free] int<lower=1, upper=I> free;
  int<lower=0, upper=N_free> N_sloped; // those of `free` whose a is not fixed, as Rasch's is
  array[N_sloped] int<lower=1, upper=N_free> sloped;
  int<lower=0, upper=N_free> N_guess; // those of `free` with c to estimate
  array[N_guess] int<lower=1, upper=N_free> guessing;
  int<lower=0, upper=N_free> N_slip; // those of `free` with d to estimate
  array[N_slip] int<lower=1, upper=N_free> slipping;
  array[4] vector[I] fixed; // a, b, c and d where they are fixed, else 0
  #include ordered_data.stanpart

  // Ability is normal(group_mean + covariates * coefficient, group_sd). Group 1 sets the scale.
  int<lower=1> G; // groups
  int<lower=0> C; // covariates, which are centred and divided by their `scales`
  vector<lower=0>[C] scales;
  vector<lower=0>[G] group_size;
  matrix[G, C] covariate_sums; // over each group's persons
  matrix[G, C * C] covariate_products; // of each pair, likewise
  vector<lower=0>[2] group_prior_sd; // of group 1's mean and log sd; 0 for one that is fixed
  vector<lower=0>[3] spread_prior_sd; // in its units, of the others' and of a coefficient

  // With learned priors, these replace the fixed ones above.
  int<lower=0, upper=9> N_hyper; // 0 for fixed priors; else 2 for b, 3 for a, and 2 each for c and d
  vector[N_hyper] hyper_centre; // of the normal prior on each one's coordinate
  vector<lower=0>[N_hyper] hyper_sd;
  int<lower=0> N_c_caps; // the different caps on c, and how many items have each
  vector<lower=0, upper=1>[N_c_caps] c_caps;
  vector<lower=0>[N_c_caps] c_copies;
  int<lower=0> N_d_caps; // the same for d
  vector<lower=0, upper=1>[N_d_caps] d_caps;
  vector<lower=0>[N_d_caps] d_copies;

  int<lower=2> Q; // grid nodes
  row_vector[Q] nodes; // equally spaced standard abilities
  row_vector[Q] log_weight; // their log normal weights

  vector<lower=0>[I] answers; // how many persons answered each item

  // A block is a run of rows of X: one group's persons of like ability, on the nodes that they need.
  int<lower=0> B; // blocks
  int<lower=0> N; // rows of X
  int<lower=0> F; // most features in a block
  matrix[N, F] X; // a feature is "answered item i", "gave it category k", or a covariate
  array[B] int<lower=1> last_row;
  array[B] int<lower=1, upper=F> width; // features in the block
  array[B] int<lower=1, upper=G> block_group;
  array[B, F] int<lower=1, upper=(M + 1) * I + G * C> feature; // i, k * I + i, then C for each group
  matrix<lower=0, upper=1>[B, I] answered_by_all; // such items need no "answered" feature
  array[B] int<lower=1, upper=Q> first_node;
  array[B] int<lower=1, upper=Q> last_node;
  vector<lower=0>[B] copies; // how many persons each of its rows stands for

  // Whitening: coordinates = centre + (sparse factor + directions * loadings) * z.
  int<lower=2> K; // free parameters
  vector[K] centre;
  int<lower=1> N_factor; // the factor, in compressed rows
  vector[N_factor] factor_value;
  array[N_factor] int<lower=1, upper=K> factor_column;
  array[K + 1] int<lower=1> factor_start;
  int<lower=2> N_shared; // directions that all items share, such as location and scale
  matrix[K, N_shared] directions;
  matrix[N_shared, K] loadings;
  int<lower=0, upper=N_guess> N_carried; // all of `guessing`, or none
  vector<lower=0, upper=1>[N_carried] carried; // how far each c follows its learned prior
  vector[2] usual_logit; // the mean and sd of logit c under the usual such prior

  #include stand_in_data.stanpart
}
transformed data {
  int free_origin = group_prior_sd[1] > 0, free_unit = group_prior_sd[2] > 0;
  int R = (M + 1) * I; // features that are answers
  real link_variance = logistic ? square(1.702) : 1;
  real tiny = 1e-280; // keeps the log of a probability finite
  row_vector[Q] ones = rep_row_vector(1, Q);
  int slips = N_slip > 0 || max(fixed[4]) > 0;
  int N_floorless = 0; // right answers, then wrong ones, with no asymptote beneath them
  array[2 * I] int floorless = rep_array(1, 2 * I);
  {
    vector[2 * I] lowest = append_row(fixed[3], fixed[4]);
    lowest[free[guessing]] = rep_vector(1, N_guess);
    for (i in free[slipping]) {
      lowest[I + i] = 1;
    }
    for (r in 1 : (2 * I)) {
      if (lowest[r] == 0) {
        N_floorless += 1;
        floorless[N_floorless] = r;
      }
    }
  }
  matrix[2, Q] powers = append_row(nodes, square(nodes));
  matrix[B, G] in_group = identity_matrix(G)[block_group];
  array[M + 1, N_ordered] int ordered_row; // each category's feature
  for (k in 0 : M) {
    for (o in 1 : N_ordered) {
      ordered_row[k + 1, o] = k * I + ordered_item[o];
    }
  }
  array[B] int first_row;
  array[B] row_vector[F] totals;
  for (k in 1 : B) {
    first_row[k] = k == 1 ? 1 : last_row[k - 1] + 1;
    totals[k] = rep_row_vector(1, last_row[k] - first_row[k] + 1) * X[first_row[k] : last_row[k]];
  }
}
parameters {
  vector[K] z; // close to standard normal
}
transformed parameters {
  real origin = 0; // group 1's mean and sd
  real<lower=0> unit = 1;
  vector[G] shift = zeros_vector(G); // each group's mean and log sd, in group 1's units
  vector[G] log_stretch = zeros_vector(G);
  vector[C] effect; // of each scaled covariate, likewise
  vector<lower=0>[I] a = fixed[1]; // slope
  vector[I] b = fixed[2]; // threshold
  vector<lower=0, upper=1>[I] c = fixed[3]; // guessing
  vector<lower=0, upper=1>[I] d = fixed[4]; // slipping
  vector<lower=0>[I] span = 1 - fixed[3] - fixed[4]; // 1 - c - d, without the cancellation
  matrix[N_ordered, M] cuts = known_cuts;
  vector[N_hyper] hyper; // the coordinates of the learned prior's parameters, which follow
  real prior_a_mean = 0, prior_a_sd = 0, prior_b_mean = 0, prior_b_slope = 0, prior_b_sd = 0;
  real prior_c_alpha = 0, prior_c_beta = 0, prior_d_alpha = 0, prior_d_beta = 0;
  {
    // Log slopes, then logits of the proportion correct p, of c's share of p, of d's of 1 - p.
    vector[K] x = centre + directions * (loadings * z)
                  + csr_matrix_times_vector(K, K, factor_value, factor_column, factor_start, z);
    vector[N_sloped] log_slope = head(x, N_sloped);
    vector[N_free] logit_p = x[(N_sloped + 1) : (N_sloped + N_free)];
    int used = N_sloped + N_free; // coordinates so far
    vector[N_free] above = span[free] .* inv_logit(logit_p); // p - c
    vector[N_free] below = span[free] .* inv_logit(-logit_p); // 1 - d - p
    jacobian += sum(log_slope) + sum(log(above .* below));
    if (N_guess > 0) {
      vector[N_guess] share = share_logit_jacobian(segment(x, used + 1, N_guess), above[guessing],
                                max_guess[free[guessing]]);
      c[free[guessing]] = above[guessing] .* inv_logit(share);
      above[guessing] = above[guessing] .* inv_logit(-share);
    }
    if (N_slip > 0) {
      vector[N_slip] share = share_logit_jacobian(segment(x, used + N_guess + 1, N_slip),
                               below[slipping], max_slip[free[slipping]]);
      d[free[slipping]] = below[slipping] .* inv_logit(share);
      below[slipping] = below[slipping] .* inv_logit(-share);
    }
    used += N_guess + N_slip;
    vector[N_gaps] gaps = x[(used + 1) : (used + N_gaps)]; // from each threshold to the next
    used += N_gaps + free_origin + free_unit;
    if (free_origin) {
      origin = x[used - 1];
    }
    if (free_unit) {
      unit = exp(x[used]);
      jacobian += (1 - N_sloped) * x[used];
    }
    shift[2 : G] = x[(used + 1) : (used + G - 1)];
    log_stretch[2 : G] = x[(used + G) : (used + 2 * G - 2)];
    effect = x[(used + 2 * G - 1) : (K - N_hyper)];
    span[free] = above + below;

    // p = c + span * Phi(-t), where t = b / sqrt(1 + a^2) on the standard scale.
    vector[N_free] t = -std_normal_log_qf(-log1p(below ./ above));
    a[free[sloped]] = exp(log_slope) / unit;
    vector[N_free] slope = a[free] * unit;
    vector[N_free] spread = sqrt(link_variance + square(slope));
    b[free] = t .* spread + a[free] * origin;
    jacobian += sum(log(spread ./ span[free])) + 0.5 * dot_self(t);
    hyper = tail(x, N_hyper);

    if (graded) {
      jacobian += sum(gaps);
      gaps = exp(gaps);
    }
    for (n in 1 : N_gaps) {
      cuts[gap_owner[n], gap_number[n] + 1] = cuts[gap_owner[n], gap_number[n]] + gaps[n];
    }
    // So far, b is the mean of the thresholds by the `pivot` weights, which the data know well.
    for (n in 1 : N_gaps) {
      if (gap_number[n] == 1) {
        int o = gap_owner[n], i = ordered_item[o], last = cut_count[o];
        cuts[o, 1 : last] = cuts[o, 1 : last] + link_ratio * b[i] - dot_product(pivot[o], cuts[o]);
        b[i] = mean(cuts[o, 1 : last]) / link_ratio;
      }
    }
  }
  if (N_hyper == 2) {
    prior_b_mean = hyper[1];
    prior_b_sd = exp(hyper[2]);
  } else if (N_hyper > 0) {
    // a_mean and a_sd lie on a curved ridge, so x holds their log length and their ratio instead.
    real ratio = 0.5 * log1p_exp(2 * hyper[2]);
    jacobian += log_inv_logit(2 * hyper[2]) - log(ratio);
    hyper[2] = hyper[1] - 0.5 * log1p(square(ratio));
    hyper[1] = hyper[2] + log(ratio);
    prior_a_mean = exp(hyper[1]);
    prior_a_sd = exp(hyper[2]);
    prior_b_mean = hyper[3];
    prior_b_slope = hyper[4];
    prior_b_sd = exp(hyper[5]);
    if (N_guess > 0) {
      prior_c_alpha = 1 + exp(hyper[6]);
      prior_c_beta = 1 + prior_c_alpha * exp(hyper[7]);
    }
    if (N_slip > 0) {
      prior_d_alpha = 1 + exp(hyper[N_hyper - 1]);
      prior_d_beta = 1 + prior_d_alpha * exp(hyper[N_hyper]);
    }
    if (N_carried > 0) {
      #include carried_guessing.stanpart
    }
  }
}
model {
  if (N_hyper > 0) {
    hyper ~ normal(hyper_centre, hyper_sd);
    if (N_sloped > 0) {
      a[free[sloped]] ~ normal(prior_a_mean, prior_a_sd) T[0, ];
    }
    b[free] ~ normal(prior_b_mean + prior_b_slope * a[free], prior_b_sd);
    if (N_guess > 0) {
      c[free[guessing]] ~ capped_beta(prior_c_alpha, prior_c_beta, c_caps, c_copies);
    }
    if (N_slip > 0) {
      d[free[slipping]] ~ capped_beta(prior_d_alpha, prior_d_beta, d_caps, d_copies);
    }
  } else {
    a[free] ~ normal(a_mean[free], a_sd[free]);
    b[free] ~ normal(b_mean[free], b_sd[free]);
    if (N_guess + N_slip > 0) {
      target += dot_product(guess_weight[free[guessing]] - 1, log(c[free[guessing]]));
      target += dot_product(slip_weight[free[slipping]] - 1, log(d[free[slipping]]));
      target += dot_product(ogive_weight[free] - 1, log(span[free]));
    }
  }
  for (o in 1 : N_ordered) {
    cuts[o, 1 : cut_count[o]] ~ normal(link_ratio * b[ordered_item[o]], step_sd);
  }
  if (free_origin) {
    origin ~ normal(0, group_prior_sd[1]);
  }
  if (free_unit) {
    unit ~ lognormal(0, group_prior_sd[2]);
  }
  if (G > 1 || C > 0) {
    shift ~ normal(0, spread_prior_sd[1] * exp(log_stretch));
    log_stretch ~ normal(0, spread_prior_sd[2]);
    effect ~ normal(0, spread_prior_sd[3]);
  }

  #include features.stanpart
  if (N_terms > 0) {
    #include stand_in.stanpart
    target += expansion;
  } else {
    #include blocks.stanpart
  }
}
generated quantities {
  vector[G] group_mean = origin + unit * shift;
  vector<lower=0>[G] group_sd = unit * exp(log_stretch);
  vector[C] coefficient = unit * effect ./ scales;
  real stand_in = 0; // what stood for the log likelihood, so that its error can be weighed out
  if (N_terms > 0) {
    #include features.stanpart
    #include stand_in.stanpart
    stand_in = expansion;
  }
}
