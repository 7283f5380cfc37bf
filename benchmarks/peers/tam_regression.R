# A 2PL latent regression and five plausible values: tam_regression.R RESPONSES.csv COVARIATE...
suppressMessages(library(TAM))
table <- read.csv(commandArgs(TRUE)[1])
covariates <- commandArgs(TRUE)[-1]
spent <- system.time({
  responses <- table[!names(table) %in% covariates]
  fit <- tam.mml.2pl(responses, Y = table[covariates], verbose = FALSE)
  # The normal approximation is the faster of its two ways.
  values <- tam.pv(fit, nplausible = 5, normal.approx = TRUE, verbose = FALSE)
})
coefficients <- paste(fit$beta[-1] / sqrt(fit$variance[1]), collapse = ", ")
cat(sprintf('\n{"work": %f, "coefficients": [%s]}\n', sum(spent[1:2]), coefficients))
