# The 3PL's Bayes modal estimates and EAP scores, by EM: mirt_fit.R RESPONSES.csv
# Without priors it does not converge on real exams. Standard errors are left out.
suppressMessages(library(mirt))
responses <- read.csv(commandArgs(TRUE)[1])
model <- mirt.model(gsub("LAST", ncol(responses),
  "F = 1-LAST\nPRIOR = (1-LAST, g, expbeta, 4, 12), (1-LAST, a1, lnorm, 0.5, 0.7)"))
start <- sum(proc.time()[1:2])
fit <- mirt(responses, model, itemtype = "3PL", verbose = FALSE)
scores <- fscores(fit, full.scores.SE = TRUE)
cat(sprintf('\n{"seconds": %f, "converged": %s}\n',
  sum(proc.time()[1:2]) - start, tolower(extract.mirt(fit, "converged"))))
