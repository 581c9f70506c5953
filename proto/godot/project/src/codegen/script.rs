//! The module of one script.

use super::names::Names;
use super::rust_type;
use crate::model::{Rpc, RpcKind};

pub fn write(rpcs: &[Rpc]) -> String {
    let declarations: String = rpcs.iter().map(declaration).collect();
    let (mut variants, mut parse, mut send, mut names) = (
        String::new(),
        String::new(),
        String::new(),
        Names::default(),
    );
    for rpc in rpcs.iter().filter(|rpc| rpc.kind != RpcKind::Property) {
        let (name, variant) = (&rpc.name, names.camel(&rpc.name));
        let (mut fields, mut parsed, mut bound, mut sent, mut field_names) = (
            String::new(),
            String::new(),
            String::new(),
            String::new(),
            Names::default(),
        );
        for parameter in &rpc.parameters {
            let (field, value) = (
                field_names.snake(&parameter.name),
                rust_type(parameter.type_name.as_deref()),
            );
            bound += &format!("{field}, ");
            if parameter.has_default {
                fields += &format!("{field}: Option<{value}>, ");
                parsed += &format!("{field}: values.next().map(Variant::to).transpose()?, ");
                sent += &format!("{field}.map(Variant::from), ");
            } else {
                fields += &format!("{field}: {value}, ");
                parsed += &format!("{field}: values.next().unwrap_or_default().to()?, ");
                sent += &format!("Some(Variant::from({field})), ");
            }
        }
        let (least, most) = (
            rpc.parameters
                .iter()
                .filter(|parameter| !parameter.has_default)
                .count(),
            rpc.parameters.len(),
        );
        variants += &format!("    {variant} {{ {fields}}},\n");
        parse += &format!(
            "            {name:?} => {{ count({least}, {most})?; Self::{variant} {{ {parsed}}} }}\n"
        );
        send += &format!("            Self::{variant} {{ {bound}}} => ({name:?}, vec![{sent}]),\n");
    }
    let lifetime = if variants.contains("'a") { "<'a>" } else { "" };
    format!(
        "pub static SCRIPT: &Script = &Script::new([\n{declarations}]);
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call{lifetime} {{\n{variants}}}
impl<'a> Call{lifetime} {{
    /// Reads an `Event::Call` on a node with this script. `None` is a method that it does not have.
    pub fn parse(method: &str, arguments: List<'a, Variant<'a>>) -> Result<Option<Self>, ConvertError> {{
        let (mut values, found) = (arguments.iter(), arguments.len());
        let count = |least: usize, most: usize| match found.clamp(least, most) {{
            expected if expected == found => Ok(()),
            expected => Err(ConvertError::WrongCount {{ expected, found }}),
        }};
        Ok(Some(match method {{\n{parse}            _ => return Ok(None),
        }}))
    }}
    /// Calls it on `node`. The arguments end before the first that is `None`.
    pub fn send(self, session: &mut Session, host: &mut impl Transport<Peer = PeerId>, target: Target, node: NodeId) -> Result<Called, CallError> {{
        let (method, arguments): (&str, Vec<Option<Variant<'_>>>) = match self {{\n{send}        }};
        session.call(host, target, node, method, &Vec::from_iter(arguments.into_iter().map_while(|argument| argument)))
    }}
}}\n"
    )
}

fn declaration(rpc: &Rpc) -> String {
    let transfer = format!(
        "Transfer::{}.with_channel({})",
        rpc.transfer.name().to_uppercase(),
        rpc.channel
    );
    let call_local = if rpc.call_local {
        ".with_call_local()"
    } else {
        ""
    };
    let kind = match rpc.kind {
        RpcKind::NodeConfig => ".with_node_config()",
        RpcKind::Method => "",
        RpcKind::Property => ".as_property()",
    };
    format!(
        "    Rpc::{}({:?}).with_transfer({transfer}){call_local}{kind},\n",
        rpc.mode.name(),
        rpc.name
    )
}
