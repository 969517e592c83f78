# Makes the R peers' numbers from phenotypes.csv and markers.csv, a trial from gxeflow's simulator.
# Run it in this directory: Rscript peers.R. Last run with BGLR 1.1.4 and rrBLUP 4.6.3.
set.seed(1)
calls <- t(read.csv("markers.csv", row.names = 1)[, -(1:2)])
for (j in seq_len(ncol(calls))) calls[is.na(calls[, j]), j] <- mean(calls[, j], na.rm = TRUE)
x <- scale(calls[, which(apply(calls, 2, sd) > 0)])
g <- tcrossprod(x) / ncol(x)

records <- read.csv("phenotypes.csv")
y <- tapply(records$yield, list(factor(records$line, rownames(x)), records$environment), mean)
m <- ncol(y)
result <- expand.grid(line = rownames(y), environment = colnames(y))

result$rrblup <- c(apply(y, 2, function(column) {
  fit <- rrBLUP::mixed.solve(column, K = g)
  c(fit$u) + c(fit$beta)
}))

# BGLR scales its priors by var(y) over all records, so it is given y around each environment's mean.
means <- rep(colMeans(y, na.rm = TRUE), each = nrow(y))
environments <- list(X = model.matrix(~ result$environment)[, -1], model = "FIXED")
sample_posterior <- function(y, terms) {
  BGLR::BGLR(y, ETA = terms, nIter = 60000, burnIn = 5000, verbose = FALSE, saveAt = tempfile())
}

fit <- sample_posterior(c(y) - means, list(
  environments,
  list(K = kronecker(matrix(1, m, m), g), model = "RKHS"),
  list(K = kronecker(diag(m), g), model = "RKHS")
))
result$rkhs <- fit$yHat + means
result$rkhs_sd <- fit$SD.yHat
variances <- data.frame(main = fit$ETA[[2]]$varU, gxe = fit$ETA[[3]]$varU, error = fit$varE)
write.csv(variances, "r_rkhs_variances.csv", row.names = FALSE, quote = FALSE)

# few_qtl.csv: five of the markers have effects of 0.3 to 0.5, one of them in E1 only; errors have
# an SD of 0.8. Four chains give BGLR's own Monte Carlo error.
records <- read.csv("few_qtl.csv")
y <- tapply(records$yield, list(factor(records$line, rownames(x)), records$environment), mean)
centred <- c(y) - rep(colMeans(y, na.rm = TRUE), each = nrow(y))
effects <- expand.grid(marker = colnames(x), environment = c("", colnames(y)))
for (model in c("BRR", "BayesA", "BayesB")) {
  fits <- replicate(4, simplify = FALSE, sample_posterior(centred, list(
    list(X = x[rep(seq_len(nrow(x)), m), ], model = model, R2 = 0.25),
    list(X = kronecker(diag(m), x), model = model, R2 = 0.25),
    environments
  )))
  for (part in c("b", if (model == "BayesB") "d")) {
    chains <- sapply(fits, function(fit) c(fit$ETA[[1]][[part]], fit$ETA[[2]][[part]]))
    if (part == "b") chains <- chains / attr(x, "scaled:scale")
    name <- paste0(tolower(model), if (part == "b") "_effect" else "_inclusion")
    effects[[name]] <- signif(rowMeans(chains), 4)
    effects[[paste0(name, "_error")]] <- signif(apply(chains, 1, sd), 2)
  }
}
write.csv(effects, "r_effects.csv", row.names = FALSE, quote = FALSE)

write.csv(format(result, digits = 7, trim = TRUE), "r_predictions.csv", row.names = FALSE, quote = FALSE)
