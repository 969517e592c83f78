# Makes r_anova.csv, R's tables for the values in test_statistics.py. Run it in this directory.
values <- expand.grid(
  environment = factor(1:13), structure = c("main", "gxe"), scheme = c("cv1", "cv2")
)
values$accuracy <- 0.4 + 0.1 * sin((1:52)^2) + 0.05 * (values$structure == "gxe")
tables <- lapply(c(FALSE, TRUE), function(blocked) {
  formula <- if (blocked) accuracy ~ environment + scheme * structure else accuracy ~ scheme * structure
  table <- summary(aov(formula, values))[[1]]
  data.frame(blocked, source = trimws(rownames(table)), setNames(table, c("df", "ss", "ms", "f", "p")))
})
write.csv(do.call(rbind, tables), "r_anova.csv", row.names = FALSE, quote = FALSE)
