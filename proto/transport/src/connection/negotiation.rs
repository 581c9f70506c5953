//! From what the two ends propose to the parameters of their connection.

use crate::config::Config;
use crate::framing::Framing;
use crate::params::{Extensions, Params};
use crate::send::STOCK_FRAGMENTS;
use crate::settings::Settings;
use crate::wire::extension::{Credit, Extension, Offer};
use crate::wire::{Body, Commands, MIN_MTU, MIN_SENET_MTU, NO_SLOT, Parameters, envelope};

/// What stock ENet takes by default.
const STOCK_MAX_MESSAGE: u32 = 32 << 20;

/// The outcome of a handshake.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Agreement {
    pub(crate) params: Params,
    /// What we may send before the peer's first ack.
    pub(crate) credit: Credit,
}

impl Agreement {
    /// `rest` is what follows the peer's CONNECT or VERIFY_CONNECT. Gives `None` if `theirs` is
    /// not valid.
    pub(crate) fn reach(
        settings: &Settings,
        framing: &Framing,
        theirs: &Parameters,
        (most_channels, most_mtu): (u8, u16),
        rest: &Commands<'_>,
    ) -> Option<Self> {
        let channels = u8::try_from(theirs.channels)
            .ok()
            .filter(|&channels| channels > 0 && theirs.slot < NO_SLOT)?;
        let mut agreement: Self = bytemuck::zeroed();
        let params = &mut agreement.params;
        params.channels = channels.min(most_channels);
        let offers = settings
            .offer()
            .and_then(|ours| Some((ours, find_offer(rest)?)));
        // Stock ENet neither asks for less than its least MTU nor keeps to it.
        let (our_mtu, their_mtu) = match theirs.mtu as usize {
            ..MIN_SENET_MTU => (usize::from(most_mtu), MIN_MTU),
            mtu => (most_mtu.into(), mtu),
        };
        if our_mtu < MIN_MTU && their_mtu >= MIN_MTU && offers.is_none() {
            return None;
        }
        params.agreed_mtu = our_mtu.min(their_mtu) as u16;
        if let Some((ours, theirs)) = &offers {
            params.extensions = extensions(ours) & extensions(theirs);
            params.most_repairs = theirs.repairs.unwrap_or(0);
        }
        let envelope = envelope::overhead(
            params.has(Extensions::ENCRYPTION),
            params.has(Extensions::REPAIR),
        );
        params.overhead = (framing.overhead() + envelope) as u8;
        params.set_mtu(params.agreed_mtu, true);
        params.max_reliable = (STOCK_FRAGMENTS * params.fragment_len(true)).min(STOCK_MAX_MESSAGE);
        params.max_unreliable = settings.budget.max_unreliable;

        if let Some((
            _,
            Offer {
                sizes: Some(sizes), ..
            },
        )) = offers
        {
            params.max_reliable = sizes.reliable.min(Config::LONGEST_MESSAGE as u32);
            params.max_unreliable = params.max_unreliable.min(sizes.unreliable);
        }
        if let Some((
            _,
            Offer {
                credit: Some(credit),
                ..
            },
        )) = offers
        {
            params.credit_shift = credit.unit_shift.min(16);
            agreement.credit = Credit {
                units: credit.units,
                one_more: true,
            };
        }
        Some(agreement)
    }
}

fn extensions(offer: &Offer) -> Extensions {
    let items = [
        (Extensions::CLOSE_REASON, offer.close_reason),
        (Extensions::SIZES, offer.sizes.is_some()),
        (Extensions::CREDIT, offer.credit.is_some()),
        (Extensions::UNORDERED, offer.unordered),
        (
            Extensions::REPAIR,
            offer.repairs.is_some_and(|repairs| repairs > 0),
        ),
        (Extensions::ENCRYPTION, offer.encryption),
        (Extensions::KEEP_ALIVE, offer.keep_alive),
        (Extensions::RESET, offer.reset),
        (Extensions::PARTS, offer.parts),
        (Extensions::TICK_ACKS, offer.tick_acks),
    ];
    items
        .into_iter()
        .filter_map(|(extension, is_offered)| is_offered.then_some(extension))
        .collect()
}

fn find_offer(rest: &Commands<'_>) -> Option<Offer> {
    match rest.clone().next()?.ok()?.body {
        Body::Extension(Extension {
            kind: Extension::OFFER,
            body,
        }) => Offer::parse(body).ok()?,
        _ => None,
    }
}
