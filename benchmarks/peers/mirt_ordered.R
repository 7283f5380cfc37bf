# Point estimates with standard errors: mirt_ordered.R RESPONSES.csv ITEMTYPE [GROUP]
suppressMessages(library(mirt))
arguments <- commandArgs(TRUE)
table <- read.csv(arguments[1])
responses <- table[!names(table) %in% arguments[3]]
estimate <- function() {
  if (is.na(arguments[3])) return(mirt(responses, 1, arguments[2], SE = TRUE, verbose = FALSE))
  shared <- c("free_means", "free_var", names(responses))
  multipleGroup(responses, 1, factor(table[[arguments[3]]]), arguments[2], invariance = shared,
                SE = TRUE, verbose = FALSE)
}
# A small fit is run again, so that loading the code is not counted.
spent <- system.time(fit <- estimate())
if (spent[3] < 10) spent <- system.time(fit <- estimate())
converged <- tolower(extract.mirt(fit, "converged"))
cat(sprintf('\n{"work": %f, "converged": %s}\n', sum(spent[1:2]), converged))
