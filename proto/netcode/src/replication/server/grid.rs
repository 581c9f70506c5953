//! Finds the objects near a point without looking at the others.

use crate::replication::Interest;
use crate::replication::hash_index::HashIndex;

/// How many cells make up the radius. More would fit the circle better, and take longer to visit.
const CELLS_IN_RADIUS: i32 = 2;
/// The side of a region, in cells.
const REGION: i32 = 4;
/// The key of the objects that are near everyone.
const EVERYWHERE: u64 = 0x8000_0000_8000_0000;

/// Square cells, hashed, so that the world needs no bounds and empty cells no memory.
pub(super) struct Grid<'m> {
    interest: Interest,
    hash_index: HashIndex<'m>,
}

impl<'m> Grid<'m> {
    pub fn new(interest: Interest, hash_index: HashIndex<'m>) -> Self {
        Self {
            interest,
            hash_index,
        }
    }

    pub fn place(&mut self, index: usize, position: Option<[f32; 2]>) {
        self.hash_index
            .insert(index, self.cell(position).map_or(EVERYWHERE, key));
    }

    pub fn remove(&mut self, index: usize) {
        self.hash_index.remove(index);
    }

    /// A key that positions share if they are likely to be in the same views.
    pub fn region(&self, position: Option<[f32; 2]>) -> u64 {
        let region = |cell: [i32; 2]| key(cell.map(|along| along.div_euclid(REGION)));
        self.cell(position).map_or(EVERYWHERE, region)
    }

    /// Visits every object that is near `viewpoint`, and some that are not. One may come twice.
    pub fn search(&self, viewpoint: Option<[f32; 2]>, mut visit: impl FnMut(usize)) {
        self.hash_index.find(EVERYWHERE).for_each(&mut visit);
        let Some([x, y]) = self.cell(viewpoint) else {
            return;
        };
        for across in -CELLS_IN_RADIUS..=CELLS_IN_RADIUS {
            for down in -CELLS_IN_RADIUS..=CELLS_IN_RADIUS {
                let cell = [x.saturating_add(across), y.saturating_add(down)];
                self.hash_index.find(key(cell)).for_each(&mut visit);
            }
        }
    }

    /// An object that is `in_view` already may be farther off, by the margin.
    pub fn is_near(
        &self,
        viewpoint: Option<[f32; 2]>,
        position: Option<[f32; 2]>,
        in_view: bool,
    ) -> bool {
        let (Interest::Grid { radius, margin }, Some([x, y])) = (self.interest, position) else {
            return true;
        };
        let reach = if in_view { radius + margin } else { radius };
        viewpoint.is_some_and(|[from_x, from_y]| {
            let (across, down) = (x - from_x, y - from_y);
            across * across + down * down <= reach * reach
        })
    }

    fn cell(&self, position: Option<[f32; 2]>) -> Option<[i32; 2]> {
        let Interest::Grid { radius, .. } = self.interest else {
            return None;
        };
        let side = radius / CELLS_IN_RADIUS as f32;
        Some(position?.map(|along| libm::floorf(along / side) as i32))
    }
}

fn key([x, y]: [i32; 2]) -> u64 {
    u64::from(x.cast_unsigned()) << 32 | u64::from(y.cast_unsigned())
}
