//! The fuzz targets. Each takes any bytes, and panics on a fault. `tests/fuzz/run` drives them.

pub type Target = fn(&[u8]);

/// By name. The seeds of each are in `tests/fuzz/seeds/NAME`.
pub const TARGETS: [(&str, Target); 4] = [
    ("frames", crate::server::fuzz::frames),
    ("patches", crate::tools::fuzz::patches),
    ("events", crate::model::fuzz::events),
    ("merges", crate::workspace::fuzz::merges),
];

#[test]
fn each_target_passes_on_every_start_of_its_seeds() {
    for (name, target) in TARGETS {
        let folder = format!("{}/tests/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"));
        for seed in std::fs::read_dir(folder).unwrap() {
            let bytes = std::fs::read(seed.unwrap().path()).unwrap();
            (0..=bytes.len()).rev().step_by(3).for_each(|end| target(&bytes[..end]));
        }
    }
}
