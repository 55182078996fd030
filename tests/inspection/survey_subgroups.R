# Writes survey_subgroups.json: effects by stage in a case-control sample of the National Wilms Tumor Study, as domain
# estimates of R's survey. The data are survival::nwtco (Breslow and Chatterjee 1999).
# Run it in this folder: Rscript survey_subgroups.R
suppressPackageStartupMessages(library(survey))
cohort <- transform(survival::nwtco, unfavourable = histol - 1, group = seqno %/% 20, drawn = rel == 1 | in.subcohort)
cohort$cell <- interaction(cohort$instit, cohort$rel)
cohort$weight <- 1 / ave(cohort$drawn, cohort$rel)
rows <- subset(cohort, drawn)
formula <- rel ~ age + unfavourable

by_row <- function(beta, data) {
  risk <- function(...) c(plogis(model.matrix(formula, transform(data, ...)) %*% beta))
  cbind(good = risk(unfavourable = 0), bad = risk(unfavourable = 1), slope = risk() * (1 - risk()) * beta[["age"]])
}
# The means, and so the effects, run by stage within each quantity.
effects <- function(means) {
  m <- matrix(means, ncol = 3)
  c(slope = m[, 3], difference = m[, 2] - m[, 1], ratio = m[, 2] / m[, 1], share = m[, 1])
}
jacobian <- function(f, x) sapply(seq_along(x), function(k) {
  move <- replace(0 * x, k, 1e-5 * x[k])
  (f(x + move) - f(x - move)) / (2 * move[k])
})

# Each row's two influences on the effects. svyby gives the domain means, and the influences on them.
linearise <- function(weight, averaged = rows, averaged_weight = weight) {
  fit <- svyglm(formula, svydesign(~1, weights = weight, data = rows), family = quasibinomial(), epsilon = 1e-14)
  on_beta <- (model.matrix(fit) * weights(fit, "working") * residuals(fit, "working")) %*% fit$naive.cov
  domains <- function(beta) {
    design <- svydesign(~1, weights = averaged_weight, data = cbind(averaged, by_row(beta, averaged)))
    svyby(~ good + bad + slope, ~stage, design, svymean, influence = TRUE)
  }
  means <- domains(coef(fit))
  on_means <- attr(means, "influence")[, c(t(matrix(1:12, 3)))] # its columns run by quantity within each stage
  to_effects <- t(jacobian(effects, coef(means)))
  list(
    estimate = effects(coef(means)),
    averaging = on_means %*% to_effects,
    coefficients = on_beta %*% t(jacobian(function(beta) coef(domains(beta)), coef(fit))) %*% to_effects
  )
}
error_of_sum <- function(influence, design) c(SE(svytotal(influence / weights(design), design)))
of_sample <- function(design) with(linearise(weights(design)), list(
  estimate = estimate, std_error = error_of_sum(averaging + coefficients, design)
))

# The cohort is averaged over, and the sample is fitted. The averaging's influences are known for the whole cohort, so
# they join the coefficients' in the first phase alone.
of_cohort <- function(design, first_phase) with(linearise(weights(design), cohort, rep(1, nrow(cohort))), {
  in_cohort <- 0 * averaging
  in_cohort[cohort$drawn, ] <- coefficients
  added <- error_of_sum(in_cohort + averaging, first_phase)^2 - error_of_sum(in_cohort, first_phase)^2
  list(estimate = estimate, std_error = sqrt(error_of_sum(coefficients, design)^2 + added))
})

# The jackknife refits and averages again for each row, so it shares no formula with the above. It removes a hundredth
# of the row, as in survey_effects.R.
jackknifed <- function(design) {
  result <- withReplicates(as.svrepdesign(design), function(weight, data) {
    weight <- rows$weight + (weight - rows$weight) / 100
    x <- model.matrix(formula, rows)
    refit <- glm.fit(x, rows$rel, weight, family = quasibinomial(), control = list(epsilon = 1e-14))
    effects(rowsum(by_row(coef(refit), rows) * weight, rows$stage) / c(rowsum(weight, rows$stage)))
  })
  list(estimate = coef(result), std_error = 100 * SE(result))
}

two_phase <- function(strata) twophase(list(~1, ~1), strata = list(NULL, strata), subset = ~drawn, data = cohort)
whole <- function(id) svydesign(id, weights = rep(1, nrow(cohort)), data = cohort)
stratified <- svydesign(~1, strata = ~rel, weights = ~weight, data = rows)
clustered <- svydesign(~group, weights = ~weight, data = rows)
jsonlite::write_json(list(
  survey_version = as.character(packageVersion("survey")),
  shares = of_sample(stratified),
  jackknife = jackknifed(stratified),
  clusters = of_sample(clustered),
  cells = of_sample(two_phase(~cell)),
  sampler = of_cohort(two_phase(~rel), whole(~1)),
  sampler_cells = of_cohort(two_phase(~cell), whole(~1)),
  sampler_clusters = of_cohort(clustered, whole(~group))
), "survey_subgroups.json", digits = 12, pretty = TRUE, auto_unbox = TRUE)
