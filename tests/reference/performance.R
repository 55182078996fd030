# Writes performance.json: means and a ratio from a case-control sample, with their errors under three designs.
# Run from this folder: Rscript performance.R
library(survey)

i <- 1:240
rows <- data.frame(y = as.integer(i <= 80), household = (i * 7) %% 60)
rows$risk <- plogis(-3.5 + rows$y + 1.5 * sin(i) + cos(rows$household))
rows$log_loss <- -log(ifelse(rows$y == 1, rows$risk, 1 - rows$risk))
rows$brier <- (rows$y - rows$risk)^2
rows$weight <- ifelse(rows$y == 1, 0.05 / 80, 0.95 / 160)

figures <- function(design) {
  means <- svymean(~ log_loss + brier, design)
  ratio <- svyratio(~risk, ~y, design)
  list(estimate = unname(c(coef(means), coef(ratio))), std_error = unname(c(SE(means), SE(ratio))))
}
shares <- data.frame(y = 0:1, Freq = c(0.95, 0.05))
found <- list(
  rows = rows[c("y", "household", "risk")],
  shares = figures(svydesign(~1, strata = ~y, weights = ~weight, data = rows)),
  rates = figures(svydesign(~1, weights = ~weight, data = rows)),
  clusters = figures(postStratify(svydesign(~household, weights = ~weight, data = rows), ~y, shares))
)
jsonlite::write_json(found, "performance.json", dataframe = "columns", digits = 12)
