// All the examples that a config names, read and checked before any model is fetched.
#pragma once

#include "core/config/config.h"
#include "core/data/examples.h"
#include "core/data/labels.h"
#include "core/data/task_fit.h"

namespace hone::data {

struct NamedSplit {
  std::string name;  // train, validation, validation_NAME or test
  Split split;
  formats::Notes notes;  // beyond those of reading
};

struct Splits {
  enum class Purpose : uint8_t {
    train,     // labels are needed, and the subset and the holdout are taken
    describe,  // every split as it is given
    show,      // the training split alone, as far as it can be understood
  };

  // Also writes what it inferred into `config`, and pins its sources.
  static Splits read(config::Config& config, Purpose purpose);

  std::vector<const NamedSplit*> all() const;  // in the order below

  NamedSplit train;
  std::vector<NamedSplit> validation;
  std::optional<NamedSplit> test;
  Head head;  // as the data alone would have it
  Usage usage;
};

// The source with the keys under `data` for whatever it does not give itself.
config::Source with_defaults(config::Source source, const config::Layout& layout, const Fields& fields);
// Reads a split to score or predict. Columns are the source's own, else those that training used, else inferred.
Split read_like_training(const config::Source& source, const Usage& usage, ReadRequest request);

}  // namespace hone::data
