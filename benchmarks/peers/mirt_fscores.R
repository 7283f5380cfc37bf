# mirt's own parameters, and its scores from them: mirt_fscores.R RESPONSES.csv ITEMTYPE FOLDER
suppressMessages(library(mirt))
arguments <- commandArgs(TRUE)
responses <- read.csv(arguments[1])
fit <- mirt(responses, 1, arguments[2], verbose = FALSE)
estimates <- coef(fit, simplify = TRUE)
items <- data.frame(estimates$items, group_mean = 0, group_sd = sqrt(estimates$cov[1]))
write.csv(items, file.path(arguments[3], "items.csv"))
scores <- data.frame(
  eap = fscores(fit, method = "EAP", quadpts = 201, theta_lim = c(-10, 10))[, 1],
  wle = fscores(fit, method = "WLE", gradtol = 1e-9)[, 1]
)
write.csv(scores, file.path(arguments[3], "scores.csv"), row.names = FALSE)
cat("\n{}\n")
