# Writes coefficients.json: likelihoods, profile intervals and functions of coefficients, on real data.
# It needs survey, logistf and nnet. Run it by test_coefficients.py, which passes the data and names their sources.
suppressPackageStartupMessages({library(survival); library(survey); library(logistf); library(nnet); library(jsonlite)})
paths <- commandArgs(TRUE)
read <- function(name) read.csv(file.path(paths[1], paste0(name, ".csv")))
tight <- glm.control(epsilon = 1e-14, maxit = 100)

# confint() interpolates a profile. Its default grid leaves errors of about 1e-4, so this one is finer.
of_glm <- function(fit) {
  limits <- suppressMessages(confint(profile(fit, alpha = 0.01, maxsteps = 100, del = 0.05)))
  tests <- drop1(fit, test = "LRT")
  list(loglik = c(logLik(fit)), aic = AIC(fit), params = coef(fit), low = limits[, 1], high = limits[, 2],
       p_slopes = tests[-1, "Pr(>Chi)"])
}
of_logistf <- function(d) {
  fit <- logistf(y ~ ., d, control = logistf.control(maxit = 1000, xconv = 1e-10, gconv = 1e-10),
                 plcontrol = logistpl.control(maxit = 1000, lconv = 1e-10, xconv = 1e-10))
  list(params = coef(fit), low = fit$ci.lower, high = fit$ci.upper, p = fit$prob,
       loglik = sum(dbinom(d$y, 1, fit$predict, log = TRUE)))
}
# clogit has no profile, so hold each coefficient in an offset.
of_clogit <- function(d) {
  terms <- setdiff(names(d), c("y", "set"))
  fit <- clogit(reformulate(c(terms, "strata(set)"), "y"), d)
  statistic <- function(term, value) {
    d$held <- value * d[[term]]
    rest <- clogit(reformulate(c(setdiff(terms, term), "offset(held)", "strata(set)"), "y"), d)
    2 * (fit$loglik[2] - rest$loglik[2])
  }
  limit <- function(term, side) {
    ends <- coef(fit)[term] + side * c(0, 4) * sqrt(vcov(fit)[term, term])
    uniroot(function(value) statistic(term, value) - qchisq(0.95, 1), ends, tol = 1e-10)$root
  }
  list(loglik = c(logLik(fit)), aic = AIC(fit), params = coef(fit), low = sapply(terms, limit, -1),
       high = sapply(terms, limit, 1), p = pchisq(sapply(terms, statistic, 0), 1, lower.tail = FALSE))
}
of_contrasts <- function(fit, contrasts) {
  found <- svycontrast(fit, contrasts)
  list(estimate = coef(found), std_error = SE(found))
}

births <- read("births")
targets <- lapply(c(logit = "logit", probit = "probit", cloglog = "cloglog"),
                  function(link) of_glm(glm(y ~ ., binomial(link), births, control = tight)))
births$known <- log(1 / c(0.1, 0.2, 0.4))[births$visits %% 3 + 1]
targets$offsets <- of_glm(glm(y ~ . - known + offset(known), binomial, births, control = tight))
targets$firth <- of_logistf(read("births"))
targets$firth_separated <- of_logistf(read("separated"))
targets$clogit <- of_clogit(read("infertility"))

esoph <- read("esoph")
fit <- glm(y ~ factor(agegp) + factor(alcgp) + factor(tobgp), binomial, esoph, weights = n, control = tight)
targets$esoph <- of_glm(fit)

fit <- multinom(y ~ ., read("iris"), reltol = 1e-15, maxit = 1000, trace = FALSE)
targets$multinomial <- list(loglik = c(logLik(fit)), aic = AIC(fit))

fit <- clogit(y ~ . - individual + strata(individual), read("travel"), method = "breslow")
targets$travel <- of_contrasts(fit, list(quote(60 * travel / vcost), quote(60 * wait / vcost)))

wilms <- read("wilms")
design <- svydesign(~1, strata = ~y, weights = ~weight, data = wilms)
fit <- svyglm(y ~ age + stage + histol, design, family = quasibinomial, control = tight)
targets$survey <- of_contrasts(fit, list(
  quote(histol / age), quote(exp(age)), quote(exp(stage + histol) - exp(stage) - exp(histol) + 1),
  quote(log(age) * sqrt(stage)), quote(1 / (1 + exp(-`(Intercept)` - 24 * age)))
))
writeLines(toJSON(lapply(targets, lapply, function(x) unname(c(x))), digits = I(12), auto_unbox = TRUE, pretty = TRUE), paths[2])
