"""What the columns of a CSV are called, in English, Portuguese and Spanish."""

from __future__ import annotations

import re

from board_mcp.connectors.importers.reading import plain

# Of several columns for a field that takes one, the earlier name here wins.
_NAMES = {
    "title": "summary|titulo|resumo|resumen|task name|card name|task title|task|tarefa|tarea|subject|assunto"
    "|asunto|atividade|actividad|nome da tarefa|nombre de la tarea|name|nome|nombre|issue|item|story|card|to do"
    "|todo|what",
    "id": "issue key|work item key|key|chave da item|chave do item|chave|clave de incidencia|clave|task id"
    "|card id|ref|codigo|number|numero|no|n",
    "description": "descricao|descripcion|details|detalhes|detalles|body|desc|notes|notas|observacoes|obs"
    "|observaciones",
    "status": "estado|state|situacao|column|coluna|columna|list|list name|lista|stage|etapa|estatus",
    "finished": "done|complete|feito|feita|hecho",
    "type": "issue type|work type|tipo|tipo de item|tipo do item|tipo de incidencia|kind",
    "priority": "prioridade|prioridad|prio",
    "labels": "label|tags|tag|etiquetas|etiqueta|rotulos|categorias|category|categoria|components|component s"
    "|componentes",
    "assignee": "assignees|assigned to|assigned|owner|responsible|who|responsavel|responsaveis|responsable"
    "|atribuido a|asignado a|asignado|persona asignada",
    "creator": "reporter|created by|author|relator|criador|criado por|autor|informador|creador|creado por",
    "created": "created at|created date|created on|date created|criado|criado em|data de criacao|creada|creado"
    "|fecha de creacion",
    "started": "started at|iniciado",
    "updated": "updated at|last updated|modified|last modified|atualizado|atualizado a|atualizado em|actualizada"
    "|actualizado",
    "closed": "resolved|completed|closed at|completed at|resolvido|concluido|concluido em|data de conclusao"
    "|resuelta|completado",
    "due": "due date|deadline|prazo|data limite|data de entrega|entrega|vencimento|data de vencimento"
    "|vencimiento|fecha limite|fecha de vencimiento|fecha de entrega|plazo",
    "points": "story points|story point estimate|estimate|pontos|puntos|estimativa|estimacion",
    "sprint": "cycle name|iteration|milestone|ciclo|marco|hito",
    "criteria": "acceptance criteria|checklist|criterios|criterios de aceitacao|criterios de aceite"
    "|criterios de aceptacion",
    "comments": "comment|comentar|comentario|comentarios",
    "url": "link|enlace",
    "attachments": "attachment|anexo|anexos|adjunto|adjuntos",
    "parent": "parent key|chave pai|clave principal|parent issue|parent task|parent id|pai|padre|principal"
    "|epic link|epic|epico|epica",
    "needs": "depends on|dependencies|blocked by|predecessors|depende de|dependencias|bloqueado por",
    "blocks": "blocking|bloqueia|bloquea",
    "relates": "related to|related|relacionado",
    "duplicates": "duplicate of",
}
FIELDS = tuple(_NAMES)
_MEANINGS = {
    name.replace(" ", ""): (field, rank)
    for field, names in _NAMES.items()
    for rank, name in enumerate([field, *names.split("|")])
}


def meaning(header: str) -> tuple[str, int]:
    """The field and the name's rank, or no field."""
    name = "id" if header == "#" else re.sub("^(custom field|campo personalizado) ", "", plain(header))
    return _MEANINGS.get(name.replace(" ", ""), ("", 0))
