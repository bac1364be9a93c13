//! The metrics of the process: CPU, memory, open files and the time of its start.
//!
//! prometheus works that time out from `/proc/stat`, which the unit's `ProcSubset=pid` hides, and then
//! reports 0. So the clock is read at the start instead.

use prometheus::core::{Collector, Desc};
use prometheus::process_collector::ProcessCollector;
use prometheus::proto::MetricFamily;
use prometheus::{IntGauge, Result};

const START_TIME: &str = "mailweir_process_start_time_seconds";

pub(super) struct ProcessMetrics {
    others: ProcessCollector,
    start_time: IntGauge,
}

impl ProcessMetrics {
    pub fn new() -> Result<Self> {
        let start_time = IntGauge::new(START_TIME, "When the process started, in Unix time.")?;
        start_time.set(jiff::Timestamp::now().as_second());
        let others = ProcessCollector::new(std::process::id() as i32, "mailweir");
        Ok(Self { others, start_time })
    }
}

impl Collector for ProcessMetrics {
    fn desc(&self) -> Vec<&Desc> {
        let others = self.others.desc().into_iter().filter(|desc| desc.fq_name != START_TIME);
        others.chain(self.start_time.desc()).collect()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let others = self.others.collect().into_iter().filter(|it| it.name() != START_TIME);
        others.chain(self.start_time.collect()).collect()
    }
}
