# Writes recipes.json: the analyses of docs/recipes.md, by R's survey and glm.
# The data are survival::nwtco (Breslow and Chatterjee 1999) and datasets::esoph (Breslow and Day 1980).
# Run it in this folder: Rscript recipes.R
suppressPackageStartupMessages(library(survey))
cohort <- transform(survival::nwtco, unfavourable = histol - 1, drawn = rel == 1 | in.subcohort)
design <- twophase(list(~1, ~1), strata = list(NULL, ~rel), subset = ~drawn, data = cohort)
rows <- subset(cohort, drawn)
control <- glm.control(1e-14, 100)

# The attributable fraction. A row's influence is the derivative of the estimate in its weight, found by refitting.
fraction <- function(weight) {
  x <- model.matrix(~ age + factor(stage) + unfavourable, rows)
  beta <- coef(glm.fit(x, rows$rel, weight, family = quasibinomial(), control = control))
  x[, "unfavourable"] <- 0
  1 - sum(weight * plogis(x %*% beta)) / sum(weight * rows$rel)
}
weight <- weights(design)
influence <- sapply(seq_along(weight), function(i) {
  move <- replace(0 * weight, i, 0.01)
  (fraction(weight + move) - fraction(weight - move)) / 0.02
})

secondary <- svyglm(unfavourable ~ age + stage, design, family = quasibinomial(), control = control)

groups <- transform(esoph, drinks = as.numeric(alcgp != "0-39g/day"), smokes = as.numeric(tobgp != "0-9g/day"))
logit <- glm(cbind(ncases, ncontrols) ~ agegp + drinks * smokes, binomial(), groups, control = control)
reri <- svycontrast(logit, quote(exp(drinks + smokes + `drinks:smokes`) - exp(drinks) - exp(smokes) + 1))

jsonlite::write_json(list(
  survey_version = as.character(packageVersion("survey")),
  fraction = list(estimate = fraction(weight), std_error = c(SE(svytotal(matrix(influence), design)))),
  secondary = list(estimate = coef(secondary), std_error = SE(secondary)),
  reri = list(estimate = coef(reri), std_error = c(SE(reri)))
), "recipes.json", digits = 12, pretty = TRUE, auto_unbox = TRUE)
