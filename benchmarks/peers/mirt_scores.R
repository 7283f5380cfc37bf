# EAP scores from fixed parameters: mirt_scores.R RESPONSES.csv PARAMETERS.csv SCORES.csv
suppressMessages(library(mirt))
paths <- commandArgs(TRUE)
responses <- as.matrix(read.csv(paths[1]))
known <- read.csv(paths[2])
start <- mirt(responses[1:5000, ], 1, itemtype = "3PL", pars = "values")
for (name in c("a1", "d", "g")) start$value[start$name == name] <- known[[name]]
start$est <- FALSE
model <- mirt(responses[1:5000, ], 1, itemtype = "3PL", pars = start, TOL = NaN, verbose = FALSE)
seconds <- system.time(scores <- fscores(model, response.pattern = responses))[["elapsed"]]
write.csv(scores[1:1000, ], paths[3], row.names = FALSE)
cat(sprintf('\n{"seconds": %f}\n', seconds))
