// The fields are those of Koordinator 1.8, and the ranges come from its NodeSLO CRD. The API server would
// reject a value outside them, so the error is reported for the ConfigMap, where the value was written.
// Fields of later releases are Unused, because that CRD would drop them.
#include "controller/colocation/model/slo_sections.h"

namespace ebb::colocation {
namespace {

using namespace schema;

// Returns `fields` with more fields added, all of one type and lower bound.
Fields with(Fields fields, Type type, std::initializer_list<const char*> names,
            int64_t least = Field().least) {
  for (const char* name : names) fields.push_back({name, type, Count::One, least});
  return fields;
}

Fields withPercents(Fields fields, std::initializer_list<const char*> names) {
  for (const char* name : names) fields.push_back(percent(name));
  return fields;
}

Fields switchable() { return {field("enable", Type::Flag)}; }

Fields thresholdFields() {
  Fields fields = with(switchable(), Type::Name, {"cpuSuppressPolicy", "cpuEvictPolicy"});
  fields = withPercents(
      fields, {"cpuSuppressThresholdPercent", "cpuSuppressMinPercent", "memoryEvictThresholdPercent",
               "memoryEvictLowerPercent", "cpuEvictThresholdPercent", "cpuEvictLowerPercent"});
  fields = with(fields, Type::Integer,
                {"cpuAllocatableEvictThresholdPercent", "cpuAllocatableEvictLowerPercent",
                 "memoryAllocatableEvictThresholdPercent", "memoryAllocatableEvictLowerPercent"},
                0);
  return with(fields, Type::Integer,
              {"cpuEvictBESatisfactionUpperPercent", "cpuEvictBESatisfactionLowerPercent",
               "cpuEvictBEUsageThresholdPercent", "cpuEvictTimeWindowSeconds",
               "evictEnabledPriorityThreshold", "allocatableEvictPriorityThreshold"});
}

Fields memoryFields() {
  Fields fields{field("enable", Type::Flag), percent("wmarkRatio"), integer("wmarkScalePermill", 1, 1000),
                integer("wmarkMinAdj", -25, 50)};
  fields = with(fields, Type::Integer, {"minLimitPercent", "lowLimitPercent", "throttlingPercent"}, 0);
  fields = with(fields, Type::Unused,
                {"pageCacheEnable", "pageCacheLimitPercent", "pageCacheLimitSize", "pageCacheReclaimSync"});
  return with(fields, Type::Integer, {"priorityEnable", "priority", "oomKillGroup"});
}

Fields blockFields() {
  Fields io{field("enableUserModel", Type::Flag),
            integer("ioWeightPercent", 1, 100),
            integer("readLatency"),
            integer("writeLatency"),
            percent("readLatencyPercent"),
            percent("writeLatencyPercent")};
  io = with(io, Type::Integer, {"readIOPS", "writeIOPS", "readBPS", "writeBPS"}, 0);
  io = with(io, Type::Integer,
            {"modelReadBPS", "modelWriteBPS", "modelReadSeqIOPS", "modelWriteSeqIOPS", "modelReadRandIOPS",
             "modelWriteRandIOPS"},
            1);
  return with({object("ioCfg", io)}, Type::Name, {"name", "type"});
}

Fields qosFields() {
  const Fields blocks{
      object("cpuQOS", with(with(switchable(), Type::Flag, {"coreExpeller"}), Type::Integer,
                            {"groupIdentity", "schedIdle"})),
      object("memoryQOS", memoryFields()),
      object("resctrlQOS",
             withPercents(switchable(), {"catRangeStartPercent", "catRangeEndPercent", "mbaPercent"})),
      object("networkQOS", with(switchable(), Type::IntegerOrText,
                                {"ingressRequest", "ingressLimit", "egressRequest", "egressLimit"})),
      object("blkioQOS", {field("enable", Type::Flag), object("blocks", blockFields(), Count::List)})};
  Fields fields{object("policies", with({}, Type::Name, {"cpuPolicy", "netQOSPolicy"}))};
  for (const char* name : {"lsrClass", "lsClass", "beClass", "systemClass", "cgroupRoot"})
    fields.push_back(object(name, blocks));
  return fields;
}

Fields burstFields() {
  return with({field("policy", Type::Name), integer("cpuBurstPercent", 0, 10000)}, Type::Integer,
              {"cfsQuotaBurstPercent", "cfsQuotaBurstPeriodSeconds", "sharePoolThresholdPercent"});
}

Fields systemFields() {
  return with({field("totalNetworkBandwidth", Type::Quantity), field("schedFeatures", Type::Flag, Count::Map),
               field("pageCacheLimitEnabled", Type::Unused)},
              Type::Integer,
              {"minFreeKbytesFactor", "watermarkScaleFactor", "memcgReapBackGround",
               "schedGroupIdentityEnabled", "schedIdleSaverWmark"});
}

Fields strategyOf(const Fields& fields) {
  return {object("clusterStrategy", fields), perNode("nodeStrategies", fields)};
}

Fields hostApplicationFields() {
  const Field path = object("cgroupPath", with({}, Type::Name, {"base", "parentDir", "relativePath"}));
  const Field list =
      object("applications", with({path, object("strategy", {})}, Type::Name, {"name", "priority", "qos"}),
             Count::List);
  return {list, perNode("nodeConfigs", {list})};
}

}  // namespace

const std::vector<SloSection>& sloSections() {
  static const std::vector<SloSection> kSections{
      {"resource-threshold-config", "resourceUsedThresholdWithBE",
       R"({"enable": false, "cpuSuppressThresholdPercent": 65, "cpuSuppressPolicy": "cpuset",
           "memoryEvictThresholdPercent": 70, "cpuEvictPolicy": "evictByRealLimit"})",
       strategyOf(thresholdFields())},
      {"resource-qos-config", "resourceQOSStrategy", "{}", strategyOf(qosFields())},
      {"cpu-burst-config", "cpuBurstStrategy",
       R"({"policy": "none", "cpuBurstPercent": 1000, "cfsQuotaBurstPercent": 300,
           "cfsQuotaBurstPeriodSeconds": -1, "sharePoolThresholdPercent": 50})",
       strategyOf(burstFields())},
      {"system-config", "systemStrategy", R"({"totalNetworkBandwidth": "0"})", strategyOf(systemFields())},
      {"host-application-config", "hostApplications", "null", hostApplicationFields()}};
  return kSections;
}

}  // namespace ebb::colocation
