# Makes the other files here with R mirt 1.46, from simulated answers: Rscript make.R
suppressMessages(library(mirt))
set.seed(1)
d <- rbind(c(2, 0.3, -1.5), c(1, -1, NA), c(0.4, NA, NA), c(3, 1, -0.5), c(-0.6, NA, NA))
answers <- simdata(matrix(c(1.2, 2, 0.8, 1.5, 1)), d, 600, itemtype = "graded")
answers[seq(5, length(answers), 11)] <- NA
shown <- rbind(answers[1:30, ], 0, c(3, 2, 1, 3, 1))
write.csv(shown, "answers.csv", row.names = FALSE)
for (kind in c("graded", "gpcm")) {
  # The two right-or-wrong items are in each of mirt's two forms for them.
  fit <- mirt(answers, 1, c(kind, kind, "2PL", kind, kind), verbose = FALSE)
  write.csv(coef(fit, simplify = TRUE)$items, paste0(kind, "-items.csv"))
  scores <- data.frame(
    eap = fscores(fit, response.pattern = shown, quadpts = 201, theta_lim = c(-10, 10))[, "F1"],
    wle = fscores(fit, response.pattern = shown, method = "WLE", gradtol = 1e-9)[, "F1"]
  )
  write.csv(round(scores, 7), paste0(kind, "-scores.csv"), row.names = FALSE)
}

# Raw scores to abilities under fixed parameters: those above, and 40 items with both asymptotes.
score_table <- function(kind, data, itemtype, values) {
  fixed <- mirt(data, 1, itemtype, pars = values, TOL = NaN, verbose = FALSE)
  found <- fscores(fixed, method = "EAPsum", full.scores = FALSE, verbose = FALSE,
                   quadpts = 401, theta_lim = c(-10, 10))
  table <- data.frame(raw = found$Sum.Scores, mean = found$F1, sd = found$SE_F1,
                      share = found$expected / nrow(data))
  write.csv(signif(table, 8), paste0(kind, "-score-table.csv"), row.names = FALSE)
  fixed
}
for (kind in c("graded", "gpcm")) {
  itemtype <- c(kind, kind, "2PL", kind, kind)
  score_table(kind, na.omit(answers), itemtype, mod2values(mirt(answers, 1, itemtype, verbose = FALSE)))
}
known <- list(a1 = runif(40, 0.5, 4), d = rnorm(40, -1, 2.5), g = runif(40, 0, 0.3), u = runif(40, 0.9, 1))
long <- matrix(rbinom(40 * 200, 1, 0.5), 200, dimnames = list(NULL, paste0("Item_", 1:40)))
values <- mirt(long, 1, "4PL", pars = "values")
for (name in names(known)) values$value[values$name == name] <- round(known[[name]], 3)
write.csv(coef(score_table("4pl", long, "4PL", values), simplify = TRUE)$items, "4pl-items.csv")
