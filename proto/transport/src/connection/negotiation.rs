//! From what the two ends propose to the terms of their connection.

use super::Framing;
use crate::context::{Agreed, Shared, Terms};
use crate::layers::Layers;
use crate::receive::Receiver;
use crate::send::STOCK_FRAGMENTS;
use crate::wire::extension::{Credit, Extension, InitialCredit, Offer, Sizes};
use crate::wire::{Body, Commands, MIN_MTU, Parameters};

/// What stock ENet takes by default.
const STOCK_MAX_MESSAGE: u32 = 32 << 20;

/// The outcome of a handshake.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct Agreement {
    pub(crate) terms: Terms,
    /// What we may send before the peer's first ack.
    pub(crate) credit: Credit,
}

impl Agreement {
    /// `rest` is what follows the peer's CONNECT or VERIFY_CONNECT. Gives `None` if `theirs` is
    /// not valid.
    pub(crate) fn reach(
        shared: &Shared<'_>,
        framing: &Framing,
        theirs: &Parameters,
        most_channels: u8,
        rest: &Commands<'_>,
    ) -> Option<Self> {
        let channels = u8::try_from(theirs.channels)
            .ok()
            .filter(|&channels| channels > 0)?;
        let mut agreement: Self = bytemuck::zeroed();
        let terms = &mut agreement.terms;
        terms.channels = channels.min(most_channels);
        terms.mtu = theirs.mtu.min(shared.config.mtu as u32).max(MIN_MTU as u32) as u16;
        let offer = find_offer(shared, rest);
        if let Some(offer) = &offer {
            agree_on_layers(terms, &shared.layers, offer);
        }
        terms.room = terms.mtu - framing.overhead() as u16 - terms.envelope_len();
        terms.max_reliable = (STOCK_FRAGMENTS * terms.fragment_len()).min(STOCK_MAX_MESSAGE);
        terms.max_unreliable = shared.budget.max_unreliable;
        if let Some(offer) = offer {
            agreement.take_up(&offer);
        }
        Some(agreement)
    }

    fn take_up(&mut self, offer: &Offer) {
        let terms = &mut self.terms;
        if offer.close_reason {
            terms.agree(Agreed::CloseReason);
        }
        if let Some(sizes) = offer.sizes {
            terms.agree(Agreed::Sizes);
            terms.max_reliable = sizes.reliable.min(crate::Config::LONGEST_MESSAGE as u32);
            terms.max_unreliable = terms.max_unreliable.min(sizes.unreliable);
        }
        if let Some(credit) = offer.credit {
            terms.agree(Agreed::Credit);
            terms.credit_shift = credit.unit_shift.min(16);
            self.credit = Credit {
                units: credit.units,
                one_more: true,
            };
        }
        if offer.unordered {
            terms.agree(Agreed::Unordered);
        }
    }
}

/// Unlike the other extensions, these may be off at this end.
fn agree_on_layers(_terms: &mut Terms, _layers: &Layers<'_>, _offer: &Offer) {
    #[cfg(feature = "fec")]
    if let (Some(_), Some(theirs @ 1..)) = (_layers.most_repairs(), _offer.repairs) {
        _terms.agree(Agreed::Repair);
        _terms.most_repairs = theirs;
    }
    #[cfg(feature = "encryption")]
    if _layers.encrypts() && _offer.encryption {
        _terms.agree(Agreed::Encryption);
    }
}

fn find_offer(shared: &Shared<'_>, rest: &Commands<'_>) -> Option<Offer> {
    if !shared.config.offers_extensions() {
        return None;
    }
    match rest.clone().next()?.ok()?.body {
        Body::Extension(Extension {
            kind: Extension::OFFER,
            body,
        }) => Offer::parse(body).ok()?,
        _ => None,
    }
}

/// Everything that this host speaks.
pub(crate) fn our_offer(shared: &Shared<'_>) -> Offer {
    Offer {
        close_reason: true,
        sizes: Some(Sizes {
            reliable: shared.config.max_incoming(),
            unreliable: shared.budget.max_unreliable,
        }),
        credit: Some(InitialCredit {
            unit_shift: shared.budget.geometry.shift as u8,
            units: Receiver::initial_units(shared),
        }),
        unordered: true,
        #[cfg(feature = "fec")]
        repairs: shared.layers.most_repairs(),
        #[cfg(feature = "encryption")]
        encryption: shared.layers.encrypts(),
    }
}
