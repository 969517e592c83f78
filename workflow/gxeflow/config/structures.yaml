# The structures: how a model shares information between environments.
#
# method    its phrase in the report's methods paragraph
# title     a shorter one, in a breeder's words (optional)
# families  those of the models that can fit it (default: all)
# published whether it is one of the papers', which fit a bounded trait's records as given
# free      whether it estimates each pair of environments' correlation, by penalised likelihood
single:
  method: to each environment alone
  title: for each environment alone
  published: true
main:
  method: with genetic main effects only
  title: with no G×E
  published: true
gxe:
  method: with main effects and genotype × environment interaction
  title: with the same G×E everywhere
  published: true
unstructured:
  method: with free genetic and residual covariances between environments
  title: with G×E free for each pair of environments
  families: [kernel]
  free: true
factor:
  method: with factor-analytic genetic covariances between environments
  title: with G×E in a few patterns
  families: [kernel]
  free: true
covariates:
  method: with interactions that follow environmental covariates
  title: with G×E that follows the covariates
  families: [kernel]
seasons:
  method: with interactions of lines with locations, treatments and years, and a trend over cohorts
  title: with G×E by location and year
  families: [kernel]
auto:
  method: with a blend of structures weighted by inner cross-validation
  title: with G×E learnt from the data
  families: [kernel]
  free: true
