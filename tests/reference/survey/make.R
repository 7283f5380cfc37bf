# Makes the other files here with R's survey package, from simulated data: Rscript make.R
suppressMessages(library(survey))
set.seed(1)
zone <- rep(1:7, each = 12)
half <- rep(rep(0:1, c(5, 7)), 7)
data <- data.frame(
  stratum = c(1, 1, 2, 2, 2, 3, 4)[zone], school = 2 * zone + half, zone = zone, half = half,
  weight = round(runif(84, 5, 40), 1), x = round(rnorm(84, zone / 3), 2), y = rbinom(84, 1, 0.4)
)
schools <- svydesign(~school, weights = ~weight, data = data)
pairs <- svydesign(~school, strata = ~zone, weights = ~weight, data = data)
jk2 <- sapply(1:7, function(h) data$weight * ifelse(zone == h, 2 * half, 1))
designs <- list(
  weights = svydesign(~1, weights = ~weight, data = data),
  strata = svydesign(~1, strata = ~stratum, weights = ~weight, data = data),
  clusters = schools,
  both = svydesign(~school, strata = ~stratum, weights = ~weight, data = data),
  jk1 = as.svrepdesign(schools, "JK1", mse = TRUE),
  jk2 = suppressWarnings(svrepdesign(data = data, repweights = jk2, weights = ~weight, type = "JK2", mse = TRUE)),
  brr = as.svrepdesign(pairs, "BRR", mse = TRUE),
  fay = as.svrepdesign(pairs, "Fay", fay.rho = 0.3, mse = TRUE)
)
for (name in c("jk1", "jk2", "brr", "fay")) {
  replicates <- weights(designs[[name]], "analysis")
  data[paste0(name, "_", seq_len(ncol(replicates)))] <- signif(replicates, 9)
}
write.csv(data, "sample.csv", row.names = FALSE)
rows <- lapply(designs, function(design) {
  covariance <- vcov(svytotal(~x + y, design))
  data.frame(xx = covariance[1, 1], xy = covariance[1, 2], yy = covariance[2, 2], df = degf(design))
})
write.csv(do.call(rbind, rows), "covariances.csv")
