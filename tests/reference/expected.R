# Fits the samples of test_against_r.py with R. Run it by `python tests/reference/test_against_r.py`.
suppressPackageStartupMessages({
  library(survey); library(sandwich); library(brglm2); library(survival); library(jsonlite)
})
paths <- commandArgs(TRUE)
tight <- glm.control(epsilon = 1e-15, maxit = 200)
targets <- list()

read_sample <- function(name) {
  d <- read.csv(file.path(paths[1], paste0(name, ".csv")))
  d$stratum <- if (is.null(d$cell)) factor(d$y) else interaction(d$cell, d$y)
  d$w <- d$N / d$n
  d$id <- seq_len(nrow(d))
  d
}

record <- function(sample, estimator, design, tool, params, covariance = NULL, ...) {
  terms <- sub("(Intercept)", "intercept", names(params), fixed = TRUE)
  target <- list(sample = sample, estimator = estimator, design = design, tool = tool, options = list(...),
                 params = as.list(setNames(params, terms)))
  if (!is.null(covariance)) target$std_errors <- as.list(setNames(sqrt(diag(covariance)), terms))
  targets[[length(targets) + 1]] <<- target
}

features <- function(d) setdiff(names(d), c("y", "cell", "district", "cohort", "N", "n", "stratum", "w", "id"))

# The survey design that each of ours amounts to.
survey_design <- function(d, design) switch(design,
  shares = svydesign(~1, strata = ~stratum, weights = ~w, data = d),
  counts = svydesign(~1, strata = ~stratum, fpc = ~N, data = d),
  rates = svydesign(~1, weights = ~w, data = d))

# Counts add the cohort's own noise to that of the draw. Under rates, survey has a factor n / (n - 1) and skcbs has none.
total_variance <- function(d, scores, design) {
  colnames(scores) <- paste0("score", seq_len(ncol(scores)))
  draw <- vcov(svytotal(reformulate(colnames(scores)), survey_design(cbind(d, scores), design)))
  switch(design, shares = draw, counts = draw + crossprod(scores, scores * d$w), rates = draw * (1 - 1 / nrow(d)))
}

record_sandwiches <- function(sample, d, estimator, tool, params, scores, bread, ...) {
  for (design in c("shares", "counts", "rates")) {
    record(sample, estimator, design, tool, params, bread %*% total_variance(d, scores, design) %*% bread, ...)
  }
}

# Binary fits. glm's own bread is the expected information, and skcbs uses the observed one.
for (sample in c("case_control", "two_phase")) {
  d <- read_sample(sample)
  formula <- reformulate(features(d), "y")
  X <- model.matrix(formula, d)
  for (link in c("logit", "probit", "cloglog")) {
    family <- quasibinomial(link)
    beta <- coef(svyglm(formula, survey_design(d, "shares"), family = family, control = tight))
    scores <- function(beta) {
      eta <- drop(X %*% beta)
      X * (d$y - family$linkinv(eta)) * family$mu.eta(eta) / family$variance(family$linkinv(eta))
    }
    bread <- solve(-numDeriv::jacobian(function(beta) colSums(d$w * scores(beta)), beta))
    record_sandwiches(sample, d, "wesml", "svyglm, svytotal", beta, scores(beta), bread, model = link)
  }

  cell <- if (is.null(d$cell)) rep(1, nrow(d)) else d$cell
  weight_of <- function(y) as.vector(tapply(d$w[d$y == y], cell[d$y == y], mean)[as.character(cell)])
  d$odds <- weight_of(0) / weight_of(1)
  fit <- glm(formula, binomial, d, offset = log(odds), control = tight)
  record(sample, "prior", "rates", "glm with offsets", coef(fit), vcov(fit))
  record_sandwiches(sample, d, "prior", "glm, svytotal", coef(fit), estfun(fit) / d$w, vcov(fit), cov_type = "robust")

  # Breslow and Cain (1988).
  a <- rowsum(X * fitted(fit) * (1 - fitted(fit)), cell)
  for (design in c("shares", "counts")[c(sample == "case_control", TRUE)]) {
    fixed <- drop(rowsum((1 / d$n - (design == "counts") / d$N) / d$n, cell))
    covariance <- vcov(fit) - vcov(fit) %*% crossprod(a, a * fixed) %*% vcov(fit)
    record(sample, "prior", design, "glm, Breslow and Cain", coef(fit), covariance)
    if (sample == "case_control") record(sample, "cosslett", design, "glm, Breslow and Cain", coef(fit), covariance)
  }

  # Other links: glm with a link that gives the risk among the sampled.
  for (link in c("probit", "cloglog")) {
    plain <- make.link(link)
    tilted <- structure(list(
      linkfun = function(mu) plain$linkfun(mu / (mu + d$odds * (1 - mu))),
      linkinv = function(eta) d$odds / (d$odds - 1 + 1 / plain$linkinv(eta)),
      mu.eta = function(eta) d$odds * plain$mu.eta(eta) / (1 + (d$odds - 1) * plain$linkinv(eta))^2,
      valideta = function(eta) TRUE, name = "tilted"), class = "link-glm")
    beta <- coef(glm(formula, binomial(tilted), d, control = tight))
    loss <- function(beta) -sum(dbinom(d$y, 1, tilted$linkinv(drop(X %*% beta)), log = TRUE))
    record(sample, "prior", "rates", "glm with a tilted link", beta, solve(numDeriv::hessian(loss, beta)), model = link)
  }
}

# Clusters.
d <- read_sample("clustered")
formula <- reformulate(features(d), "y")
d$odds <- max(d$w[d$y == 0]) / max(d$w[d$y == 1])
fit <- svyglm(formula, svydesign(~district, weights = ~w, data = d), family = quasibinomial, control = tight)
# svyglm takes the rows to be drawn independently, so its errors are not those of fixed sizes.
record("clustered", "wesml", "counts", "svyglm", coef(fit), cluster = list("district"))
fits <- list(wesml = glm(formula, quasibinomial, d, weights = w, control = tight),
             prior = glm(formula, binomial, d, offset = log(odds), control = tight))
for (estimator in names(fits)) for (ways in list("district", c("district", "cohort"))) {
  covariance <- vcovCL(fits[[estimator]], cluster = d[ways], type = "HC0")
  record("clustered", estimator, "rates", "vcovCL", coef(fits[[estimator]]), covariance, cluster = as.list(ways))
}
# Under known shares, survey post-stratifies.
totals <- data.frame(y = 0:1, Freq = as.vector(tapply(d$N, d$y, max)))
design <- postStratify(svydesign(~district, weights = ~w, data = d), ~y, totals)
fit <- svyglm(formula, design, family = quasibinomial, control = tight)
record("clustered", "wesml", "shares", "svyglm, postStratify", coef(fit), vcov(fit), cluster = list("district"))

# Small samples. Subtracting the first-order bias is King and Zeng's correction of an unweighted fit.
d <- read_sample("small")
formula <- reformulate(features(d), "y")
d$odds <- max(d$w[d$y == 0]) / max(d$w[d$y == 1])
reduced <- function(type, ...) {
  glm(formula, binomial, d, method = "brglmFit", type = type, epsilon = 1e-13, maxit = 500, ...)
}
fit <- do.call(reduced, list("AS_mean"))
shift <- c(log(d$odds[1]), rep(0, length(coef(fit)) - 1))
record("small", "prior", "rates", "brglmFit", coef(fit) - shift, vcov(fit), bias_correction = "firth")
record("small", "prior", "rates", "brglmFit", coef(reduced("correction")) - shift, bias_correction = "king-zeng")
d$v <- d$w / mean(d$w)
fit <- glm(formula, quasibinomial, d, weights = v, control = tight)
X <- model.matrix(fit); p <- fitted(fit); W <- d$v * p * (1 - p); w1 <- max(d$v[d$y == 1])
xi <- diag(X %*% solve(crossprod(X, X * W), t(X))) * ((1 + w1) * p - w1) / 2
record("small", "wesml", "counts", "glm, King and Zeng's formula", coef(fit) - coef(lm.wfit(X, xi, W)),
       bias_correction = "king-zeng")

# Several classes, as a conditional logit with one row for each alternative.
record_choices <- function(sample, d, base, attributes, chooser) {
  labels <- sort(unique(d$y))
  long <- d[rep(d$id, each = length(labels)), ]
  long$label <- rep(labels, nrow(d))
  own <- cbind(intercept = 1, as.matrix(long[chooser]))
  Z <- do.call(cbind, c(
    sapply(attributes, function(name) c(t(d[paste0(name, "_", labels)])), simplify = FALSE),
    lapply(setdiff(labels, base), function(label) {
      structure(own * (long$label == label), dimnames = list(NULL, paste0(label, ":", colnames(own))))
    })))
  log_rate <- -log(tapply(d$w, d$y, max))[long$label]
  control <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 100)
  outcome <- Surv(rep(1, nrow(long)), long$y == long$label)
  fit <- coxph(outcome ~ Z + strata(long$id), weights = long$w, ties = "breslow", robust = FALSE, control = control)
  scores <- residuals(fit, "score", collapse = long$id, weighted = FALSE)
  record_sandwiches(sample, d, "wesml", "coxph, svytotal", setNames(coef(fit), colnames(Z)), scores, vcov(fit))
  fit <- coxph(outcome ~ Z + offset(log_rate) + strata(long$id), ties = "breslow", control = control)
  beta <- setNames(coef(fit), colnames(Z))
  record(sample, "prior", "rates", "coxph with offsets", beta, vcov(fit))
  record(sample, "cosslett", "shares", "coxph with offsets", beta)
  scores <- residuals(fit, "score", collapse = long$id) / d$w
  record_sandwiches(sample, d, "prior", "coxph, svytotal", beta, scores, vcov(fit), cov_type = "robust")
}
record_choices("travel", read_sample("travel"), "car", c("gcost", "wait"), "income")
d <- read_sample("votes")
record_choices("votes", d, "Conservative", NULL, features(d))

d$y <- factor(d$y)
fit <- brmultinom(reformulate(features(d), "y"), d, type = "AS_mean", epsilon = 1e-13, maxit = 500)
beta <- coef(fit)
weights <- tapply(d$w, d$y, max)
beta[, 1] <- beta[, 1] + log(weights[-1] / weights[1])
record("votes", "prior", "rates", "brmultinom", setNames(c(t(beta)), colnames(vcov(fit))), vcov(fit),
       bias_correction = "firth")

versions <- sapply(c("base", "survey", "sandwich", "brglm2", "survival"), function(p) as.character(packageVersion(p)))
lines <- sapply(targets, toJSON, auto_unbox = TRUE, digits = I(12))
writeLines(c(paste0('{"versions": ', toJSON(as.list(versions), auto_unbox = TRUE), ', "targets": ['),
             paste(lines, collapse = ",\n"), "]}"), paths[2])
