# A two-group 2PL and a likelihood-ratio test of each item: mirt_dif.R RESPONSES.csv GROUP
suppressMessages(library(mirt))
table <- read.csv(commandArgs(TRUE)[1])
group <- factor(table[[commandArgs(TRUE)[2]]])
responses <- table[names(table) != commandArgs(TRUE)[2]]
spent <- system.time({
  shared <- c("free_means", "free_var", names(responses))
  fit <- multipleGroup(responses, 1, group, invariance = shared, verbose = FALSE)
  tests <- DIF(fit, c("a1", "d"), scheme = "drop", verbose = FALSE)
})
cat(sprintf('\n{"work": %f, "rejected": %d}\n', sum(spent[1:2]), sum(tests$p < 0.05)))
