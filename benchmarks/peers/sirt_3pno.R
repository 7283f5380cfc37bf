# Seconds an iteration of sirt's 3PNO Gibbs sampler: sirt_3pno.R RESPONSES.csv ITERATIONS
# Two lengths are timed, and their difference leaves out the fixed cost of set-up and summaries.
suppressMessages(library(sirt))
arguments <- commandArgs(TRUE)
responses <- read.csv(arguments[1])
iterations <- as.integer(arguments[2])
run <- function(extra) {
  spent <- system.time(capture.output(fit <<- mcmc.3pno.testlet(
    responses, est.slope = TRUE, est.guess = TRUE, guess.prior = c(4, 12),
    burnin = 20 + extra, iter = 70 + extra, N.sampvalues = 50, progress.iter = 1e6
  )))
  spent[["user.self"]] + spent[["sys.self"]]
}
invisible(run(0))
cat(sprintf('\n{"seconds_per_iteration": %f}\n', (run(iterations) - run(0)) / iterations))
