# Writes survey_effects.json: effects in a case-control sample of the National Wilms Tumor Study, by R's survey.
# The data are survival::nwtco (Breslow and Chatterjee 1999). Run it in this folder: Rscript survey_effects.R
suppressPackageStartupMessages(library(survey))
cohort <- survival::nwtco
rows <- subset(cohort, rel == 1 | in.subcohort)
rows$weight <- ifelse(rows$rel == 1, 1, sum(cohort$rel == 0) / sum(rows$rel == 0))
rows$unfavourable <- rows$histol - 1
rows$group <- rows$seqno %/% 20
formula <- rel ~ age + I(age^2) + factor(stage, levels = 1:4) * unfavourable
features <- function(...) model.matrix(formula, transform(rows, ...))
scenarios <- list(
  now = features(), older = features(age = age + 0.5), younger = features(age = age - 0.5),
  stage1 = features(stage = 1), stage2 = features(stage = 2), stage3 = features(stage = 3),
  stage4 = features(stage = 4), good = features(unfavourable = 0), bad = features(unfavourable = 1)
)

by_row <- function(beta, family) {
  risk <- sapply(scenarios, function(x) family$linkinv(x %*% beta))
  # The index is quadratic in age, so this difference is its exact derivative.
  slope <- family$mu.eta(scenarios$now %*% beta) * (scenarios$older - scenarios$younger) %*% beta
  cbind(risk, slope = c(slope), log_slope = c(slope) * rows$age)
}
effects <- function(m) with(as.list(m), c(
  age = slope, stage2 = stage2 - stage1, stage3 = stage3 - stage1, stage4 = stage4 - stage1,
  unfavourable = bad - good, ratio = bad / good, elasticity = log_slope / now, share = good
))
jacobian <- function(f, x, step) sapply(seq_along(x), function(k) {
  move <- replace(0 * x, k, step[k])
  (f(x + move) - f(x - move)) / (2 * step[k])
})
control <- glm.control(1e-14, 100)

linearised <- function(design, df = Inf) {
  family <- quasibinomial()
  fit <- svyglm(formula, design, family = family, control = control)
  share <- rows$weight / sum(rows$weight)
  averages <- function(beta) colSums(by_row(beta, family) * share)
  means <- averages(coef(fit))
  on_beta <- (model.matrix(fit) * weights(fit, "working") * residuals(fit, "working")) %*% fit$naive.cov
  influence <- sweep(by_row(coef(fit), family), 2, means) * share +
    on_beta %*% t(jacobian(averages, coef(fit), 1e-4 * SE(fit)))
  influence <- influence %*% t(jacobian(effects, means, 1e-5 * abs(means)))
  risk <- predict(fit, transform(rows[1:3, ]), type = "link")
  list(
    estimate = effects(means), std_error = SE(svytotal(influence / rows$weight, design)),
    risk_interval = unname(plogis(coef(risk) + outer(c(SE(risk)), qt(c(0.025, 0.975), df)))),
    wald = c(regTermTest(fit, ~ factor(stage, levels = 1:4):unfavourable, df = Inf)$chisq)
  )
}

# The jackknife refits and averages again for each row, so it shares no formula with the above. Removing a hundredth
# of the row in place of all of it (the infinitesimal jackknife) leaves out its bias at rows of high leverage.
jackknifed <- function(design, link) {
  family <- quasibinomial(link)
  refit <- function(weight, start = NULL) {
    suppressWarnings(glm.fit(scenarios$now, rows$rel, weight, start, family = family, control = control))$coefficients
  }
  result <- withReplicates(as.svrepdesign(design), function(weight, data) {
    weight <- rows$weight + (weight - rows$weight) / 100
    # glm.fit stops on the deviance, a few steps short of the coefficients' last digits.
    beta <- refit(weight, refit(weight, refit(weight, refit(weight))))
    effects(colSums(by_row(beta, family) * weight) / sum(weight))
  })
  list(estimate = coef(result), std_error = 100 * SE(result))
}

stratified <- svydesign(~1, strata = ~rel, weights = ~weight, data = rows)
jsonlite::write_json(list(
  survey_version = as.character(packageVersion("survey")),
  shares = linearised(stratified),
  rates = linearised(svydesign(~1, weights = ~weight, data = rows)),
  clusters = linearised(svydesign(~group, weights = ~weight, data = rows), length(unique(rows$group)) - 1),
  jackknife_logit = jackknifed(stratified, "logit"),
  jackknife_probit = jackknifed(stratified, "probit"),
  jackknife_cloglog = jackknifed(stratified, "cloglog")
), "survey_effects.json", digits = 12, pretty = TRUE, auto_unbox = TRUE)
