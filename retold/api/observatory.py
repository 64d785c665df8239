"""The observatory's WebSocket."""

from fastapi import APIRouter

router = APIRouter()
