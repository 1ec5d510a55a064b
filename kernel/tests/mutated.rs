mod common;

const SEEDS: &[u8] = include_bytes!("pings.jsonl");

#[test]
fn every_seed_is_routed() {
    assert_eq!(common::check(SEEDS), 6);
}

#[test]
fn mutated_pings_are_routed_or_refused() {
    let mut chance = fastrand::Rng::with_seed(1);
    let mut routed = 0;
    for _ in 0..10_000 {
        let mut records = SEEDS.to_vec();
        for _ in 0..chance.usize(1..12) {
            let (at, from) = (chance.usize(..records.len() - 8), chance.usize(..SEEDS.len() - 8));
            let new =
                if chance.u8(..8) == 0 { &[chance.u8(..)] } else { &SEEDS[from..from + chance.usize(..8)] };
            records.splice(at..at + chance.usize(..4), new.iter().copied());
        }
        routed += common::check(&records);
    }
    assert!((10_000..50_000).contains(&routed), "{routed} of 60,000: the mutations are too mild or too wild");
}
