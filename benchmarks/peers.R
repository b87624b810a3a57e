# Time one call to a peer: Rscript peers.R PEER DATA.csv [ARGUMENT]
# The table's target is the column y, with `event` for a survival time.
# Prints the CPU seconds, the version, and the scores found.
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[2], stringsAsFactors = TRUE)
argument <- arguments[3]
size <- suppressWarnings(as.integer(argument))
predictors <- data[!names(data) %in% c("y", "event")]
top_term_pvalue <- function(model) tail(anova(model)[["Pr(>F)"]], 2)[1]

peers <- list(
  rFSA.swap = function() {
    fit <- FSA(y ~ 1, data, m = size, numrs = 1, interactions = FALSE, criterion = AIC)
    min(unlist(fit$table$criterion))
  },
  rFSA.interaction = function() {
    fit <- FSA(y ~ 1, data, m = size, numrs = 50, criterion = int.p.val, min.nonmissing = 1)
    min(unlist(fit$table$criterion))
  },
  ExhaustiveSearch.all = function() {
    ExhaustiveSearch(y ~ ., data, family = argument, performanceMeasure = "AIC", nResults = 5000,
                     nThreads = 1, quietly = TRUE, checkLarge = FALSE)$ranking$performance
  },
  leaps.each_size = function() {
    summary(regsubsets(as.matrix(predictors), data$y, nvmax = size, really.big = TRUE))$rss
  },
  lmSubsets.each_size = function() na.omit(lmSubsets(y ~ ., data)$submodel$RSS),
  lmSubsets.bic = function() BIC(lmSelect(y ~ ., data, penalty = "BIC")),
  groupsubsetselection.triples = function() {
    x <- cbind(1, as.matrix(predictors))
    none <- rep(0, ncol(x))
    groupsubsetselection(data$y, x, size, 3, 1, none, none, rep(3, ncol(predictors) / 3))$rss
  },
  gamlss2.step = function() {
    penalty <- as.numeric(arguments[4])
    fit <- step_gamlss2(as.formula(paste("y ~", argument)), data = data, family = GA, K = penalty,
                        strategy = strsplit(arguments[5], ",")[[1]], trace = FALSE)
    deviance(fit) + penalty * attr(logLik(fit), "df")
  },
  MuMIn.dredge = function() {
    head(dredge(lm(y ~ .^2, data, na.action = na.fail), rank = "BIC")$BIC, 10)
  },
  survival.step = function() {
    AIC(step(coxph(Surv(y, event) ~ 1, data), reformulate(names(predictors)), trace = 0))
  },
  MASS.step = function() {
    AIC(stepAIC(glm.nb(y ~ 1, data), reformulate(names(predictors)), trace = 0))
  },
  stats.step = function() {
    empty <- if (argument == "gaussian") lm(y ~ 1, data) else glm(y ~ 1, argument, data)
    AIC(step(empty, reformulate(sprintf("`%s`", names(predictors))), trace = 0))
  },
  EPX.forests = function() {
    fit <- epx(predictors, data$y)
    AHR(data$y, rowMeans(as.matrix(fit$ENSEMBLED.FITS)))
  }
)

package <- sub("[.].*", "", arguments[1])
if (!suppressMessages(suppressWarnings(require(package, character.only = TRUE)))) quit(status = 3)
set.seed(0)
invisible(capture.output(used <- system.time(scores <- peers[[arguments[1]]]())))
cat("\n", sum(used[c(1, 2, 4, 5)], na.rm = TRUE), format(packageVersion(package)),
    sprintf("%.15g", scores), "\n")
