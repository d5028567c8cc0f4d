#include "support/json.h"

#include <nlohmann/json.hpp>

namespace tirproof::detail {

std::string json_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace tirproof::detail
