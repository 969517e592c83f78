# The kinds of cross-validation scheme. Each also needs one function, registered under its name:
# - if `settings` has `repeats` and no `shards`, the config fixes the number of partitions, and the
#   function is a `@register_draw` in partitions/random.py. Fit jobs call it, and read no YAML;
# - if `settings` has `shards`, the data determine that number, and the function is a
#   `@register_splitter` in partitions/splitters.py.
#
# question             completes "it tells the accuracy for ..." in the report
# method               its clause in the report's methods paragraph: a format string of its
#                      settings, and of {times}, which is `repeats` in words
# method_with_folds    replaces `method` if the scheme has `folds` (optional)
# labels               `groups` or `years`, if it reads those from the phenotypes (optional)
# unseen_environments  whether a test environment can lack training records (optional)
# settings             JSON Schema of its keys, with their defaults. If it has both `folds` and
#                      `fraction`, a config may give only one
cv1:
  question: lines that were never tested
  method: "{fraction:.0%} of lines were held out at random, {times}"
  method_with_folds: "lines were split into {folds} folds, {times}"
  settings:
    fraction: &fraction {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1, default: 0.2}
    folds: &folds {type: integer, minimum: 2, maximum: 10000}
    repeats: &repeats {type: integer, minimum: 1, maximum: 10000, default: 5}
cv2:
  question: lines tested in other environments
  method: "line × environment cells were split into {folds} folds, {times}"
  settings:
    folds: {<<: *folds, default: 5}
    repeats: {<<: *repeats, default: 1}
cv2_sparse:
  question: sparse testing
  method: "{fraction:.0%} of line × environment cells were held out at random, {times}"
  settings:
    fraction: {<<: *fraction, default: 0.3}
    repeats: *repeats
cv0:
  question: tested lines in a new environment
  method: each environment was held out in turn
  unseen_environments: true
  settings:
    shards: &shards {type: integer, minimum: 1, maximum: 10000, default: 5}
cv00:
  question: untested lines in a new environment
  method: each environment was held out in turn, with a fold of its lines hidden everywhere
  unseen_environments: true
  settings:
    folds: {<<: *folds, default: 5}
    shards: *shards
group:
  question: a new family or trial
  method: whole groups of lines or records were held out in turn
  labels: groups
  unseen_environments: true
  settings:
    column: &name {type: string, minLength: 1, description: a name}
    folds: *folds
    shards: *shards
forward:
  question: next year, from earlier years
  method: each year was predicted from the years before it
  labels: years
  unseen_environments: true
  settings:
    column: *name
    shards: *shards
parents:
  question: hybrids of new parents
  method: >-
    all hybrids of {fraction:.0%} of each pool's parents were held out, with half that share of the
    others, {times}
  settings:
    fraction: {<<: *fraction, default: 0.25}
    repeats: *repeats
    shards: *shards
file:
  question: your own test cells
  method: "the test cells were those listed in {file}"
  settings:
    file: {type: string, table: true, minLength: 1, description: a path}
    encoding: *name
    shards: *shards
