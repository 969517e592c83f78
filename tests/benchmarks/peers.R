# The R peers' side of the benchmarks. measure.py writes NAME.in files and reads NAME.out files.
# `y` is lines x environments with NA in held-out cells; `x` holds the standardised markers.
arguments <- commandArgs(trailingOnly = TRUE)

input <- function(name) {
  file <- paste0(name, ".in")
  numbers <- readBin(file, "double", file.size(file) / 8)
  numbers[is.nan(numbers)] <- NA
  matrix(numbers[-(1:2)], numbers[1], numbers[2])
}
output <- function(name, values) writeBin(as.double(values), paste0(name, ".out"))
measure_seconds <- function(expression) system.time(expression)[["elapsed"]]

x <- input("x")
y <- input("y")
environments <- function() {
  list(X = kronecker(diag(ncol(y)), rep(1, nrow(y)))[, -1, drop = FALSE], model = "FIXED")
}

tasks <- list(
  rkhs = function() {
    g <- tcrossprod(x) / ncol(x)
    terms <- list(
      environments(),
      list(K = kronecker(matrix(1, ncol(y), ncol(y)), g), model = "RKHS"),
      list(K = kronecker(diag(ncol(y)), g), model = "RKHS")
    )
    loadNamespace("BGLR")
    output("seconds", measure_seconds(fit <- BGLR::BGLR(c(y), ETA = terms, verbose = FALSE)))
    output("predicted", fit$yHat)
  },
  multitrait = function() {
    terms <- list(list(K = tcrossprod(x) / ncol(x), model = "RKHS"))
    loadNamespace("BGLR")
    output("seconds", measure_seconds(
      fit <- BGLR::Multitrait(y, ETA = terms, nIter = 1500, burnIn = 500, verbose = FALSE)
    ))
    output("predicted", fit$ETAHat)
  },
  # Each column of y is a trait in an environment. Its factor model cannot start on wavebands.
  many_traits = function() {
    terms <- list(list(K = tcrossprod(x) / ncol(x), model = "RKHS"))
    errors <- list(df0 = 5, S0 = NULL, type = "UN")
    # The default priors come from the records' covariance, and fail where gaps leave that singular.
    if (min(eigen(cov(y, use = "pairwise.complete.obs"))$values) < -1e-8) {
      terms[[1]]$Cov <- list(type = "UN", df0 = ncol(y) + 1, S0 = diag(ncol(y)) * (ncol(y) + 1))
      errors$df0 <- ncol(y) + 1
      errors$S0 <- terms[[1]]$Cov$S0
    }
    loadNamespace("BGLR")
    output("seconds", measure_seconds(fit <- BGLR::Multitrait(y, ETA = terms, resCov = errors, verbose = FALSE)))
    output("genetic", fit$ETAHat)
    errors <- y - fit$ETAHat
    output("predicted", fit$ETAHat + t(apply(errors, 1, function(e) {
      observed <- !is.na(e)
      if (any(observed)) fit$resCov$R[, observed] %*% solve(fit$resCov$R[observed, observed], e[observed]) else 0 * observed
    })))
  },
  # As many sweeps as Multitrait's default: 500 to settle, and 500 kept.
  megalmm = function() {
    suppressMessages(library(MegaLMM))
    ids <- paste0("L", seq_len(nrow(y)))
    g <- matrix(tcrossprod(x) / ncol(x), nrow(y), dimnames = list(ids, ids))
    dimnames(y) <- list(ids, paste0("T", seq_len(ncol(y))))
    output("seconds", measure_seconds({
      control <- MegaLMM_control(K = 20, h2_divisions = 20, burn = 0, thin = 2)
      state <- setup_model_MegaLMM(
        y, ~ (1 | line), data = data.frame(line = ids), relmat = list(line = g),
        run_parameters = control, run_ID = "run"
      )
      assign("loadings_prior", envir = globalenv(), list(
        sampler = sample_Lambda_prec_ARD, Lambda_df = 3, delta_iterations_factor = 100,
        delta_1 = list(shape = 2, rate = 1), delta_2 = list(shape = 3, rate = 1)
      ))
      state <- set_priors_MegaLMM(state, MegaLMM_priors(Lambda_prior = loadings_prior))
      maps <- make_Missing_data_map(state, max_NA_groups = 3, verbose = FALSE)
      state <- set_Missing_data_map(state, maps$Missing_data_map)
      state <- initialize_MegaLMM(initialize_variables_MegaLMM(state), verbose = FALSE)
      state$Posterior$posteriorSample_params <- "Lambda"
      state$Posterior$posteriorMean_params <- "Eta_mean"
      state$Posterior$posteriorFunctions <- list(U = "U_F %*% Lambda + U_R")
      for (round in 1:5) {
        state <- sample_MegaLMM(clear_Posterior(reorder_factors(state)), 100, verbose = FALSE)
      }
      state <- sample_MegaLMM(clear_Posterior(state), 500, verbose = FALSE)
    }))
    output("predicted", state$Posterior$Eta_mean)
    output("genetic", colMeans(state$Posterior$U))
  },
  # With one environment this is `single`, with more it is `gxe`. `watched` are cells to trace.
  markers = function(model, seed = 1, watched = "") {
    set.seed(as.integer(seed))
    traced <- watched != ""
    terms <- list(list(X = x, model = model, saveEffects = traced))
    if (ncol(y) > 1) {
      terms <- list(
        list(X = x[rep(seq_len(nrow(x)), ncol(y)), ], model = model, saveEffects = traced, R2 = 0.25),
        list(X = kronecker(diag(ncol(y)), x), model = model, saveEffects = traced, R2 = 0.25),
        environments()
      )
    }
    loadNamespace("BGLR")
    thin <- if (traced) 1 else 5
    output("seconds", measure_seconds(fit <- BGLR::BGLR(c(y), ETA = terms, thin = thin, verbose = FALSE)))
    output("predicted", fit$yHat)
    if (traced) {
      cells <- c(input(watched)) + 1
      draws <- tail(scan("mu.dat", quiet = TRUE), 1000)
      for (j in seq_along(terms)) {
        effects <- if (j < 3) {
          BGLR::readBinMat(paste0("ETA_", j, "_b.bin"))
        } else {
          tail(as.matrix(read.table("ETA_3_b.dat", header = TRUE)), 1000)
        }
        draws <- draws + tcrossprod(effects, terms[[j]]$X[cells, ])
      }
      output("traces", cbind(tail(scan("varE.dat", quiet = TRUE), 1000), draws))
    }
  },
  mrr = function() {
    loadNamespace("bWGR")
    output("seconds", measure_seconds(fit <- bWGR::mrr(y, x)))
    output("predicted", fit$hat)
  },
  sommer = function() {
    suppressMessages(library(sommer))
    g <- tcrossprod(x) / ncol(x)
    ids <- paste0("L", seq_len(nrow(y)))
    g <- matrix(g / mean(diag(g)), nrow(g), dimnames = list(ids, ids))
    data <- data.frame(y, id = factor(ids, ids))
    traits <- as.formula(paste0("cbind(", toString(names(data)[seq_len(ncol(y))]), ") ~ 1"))
    free <- unsm(ncol(y))
    output("seconds", measure_seconds(fit <- mmer(
      traits, random = ~ vsr(id, Gu = g, Gtc = free), rcov = ~ vsr(units, Gtc = free),
      data = data, getPEV = FALSE, verbose = FALSE, dateWarning = FALSE
    )))
    output("genetic", fit$sigma[[1]])
  },
  # x has each plot's line, row and column. The surface has a segment per two rows and columns.
  spats = function() {
    suppressMessages(library(SpATS))
    data <- data.frame(y = c(y), line = factor(x[, 1]), row = x[, 2], col = x[, 3])
    data[c("R", "C")] <- lapply(data[c("row", "col")], factor)
    spats_segments <<- 2 * ceiling(c(nlevels(data$C), nlevels(data$R)) / 4)
    output("seconds", measure_seconds(fit <- SpATS(
      "y", "line", spatial = ~ PSANOVA(col, row, nseg = spats_segments, nest.div = 2), random = ~ R + C,
      genotype.as.random = TRUE, data = data, control = list(monitoring = 0)
    )))
    output("adjusted", fit$coeff[as.character(data$line)] + fit$residuals)
  },
  # x has the parents' calls, from -1 to 1; y each marker's chromosome, position and effect.
  popvar = function() {
    suppressMessages(library(PopVar))
    dimnames(x) <- list(paste0("P", seq_len(nrow(x))), paste0("M", seq_len(ncol(x))))
    pairs <- input("pairs")
    crosses <- data.frame(parent1 = rownames(x)[pairs[, 1]], parent2 = rownames(x)[pairs[, 2]])
    output("seconds", measure_seconds(predictions <- pop_predict2(
      M = x, marker.effects = data.frame(marker = colnames(x), trait = y[, 3]),
      map.in = data.frame(marker = colnames(x), chrom = y[, 1], pos = y[, 2]),
      crossing.table = crosses, self.gen = 0, DH = TRUE
    )))
    order <- match(paste(crosses$parent1, crosses$parent2), paste(predictions$parent1, predictions$parent2))
    output("variances", predictions$pred_varG[order])
  },
  # Here each column of y is a fit of its own.
  rrblup = function() {
    g <- tcrossprod(x) / ncol(x)
    loadNamespace("rrBLUP")
    output("seconds", measure_seconds(fits <- apply(y, 2, rrBLUP::mixed.solve, K = g)))
    output("predicted", sapply(fits, function(fit) c(fit$u) + c(fit$beta)))
  }
)
do.call(tasks[[arguments[1]]], as.list(arguments[-1]))
